"""The trade between fairness and accuracy as epsilon varies."""

import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from equiport._inputs import FloatArray, as_choice, as_numbers, as_real
from equiport._runtime import notify
from equiport.errors import InputError, InputTypeError
from equiport.fairness._blind_score import BlindScore
from equiport.fairness._fair_score import FairScore
from equiport.fairness._measures import default_threshold, unfairness
from equiport.fairness._portfolio import as_portfolio

if TYPE_CHECKING:
    import pandas as pd

# Each is the Tweedie deviance of this power.
LOSSES = {"squared_error": 0.0, "poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}
_EPSILON_PRECISION = 1e-6


def deviances(outcomes: FloatArray, prices: FloatArray, power: float) -> FloatArray:
    if power == 0:
        return (outcomes - prices) ** 2
    for name, values, zero_allowed in [
        ("outcome", outcomes, power < 2),
        ("a price", prices, False),
    ]:
        if (bad := values < 0 if zero_allowed else values <= 0).any():
            raise InputError(
                f"{name} is {values[bad.argmax()]:g} at index {bad.argmax()}, where this deviance is "
                "not defined; choose another loss"
            )
    if power == 1:
        return 2 * (
            outcomes * np.log(np.where(outcomes > 0, outcomes, 1) / prices) - outcomes + prices
        )
    ratios = outcomes / prices
    if power == 2:
        return 2 * (ratios - np.log(ratios) - 1)
    terms = (
        ratios ** (2 - power) / ((1 - power) * (2 - power)) - ratios / (1 - power) + 1 / (2 - power)
    )
    return 2 * prices ** (2 - power) * terms


class _Path:
    """Some rows' prices and unfairness, for any epsilon."""

    def __init__(
        self,
        scores: Any,
        groups: Any,
        group_proba: Any,
        weights: Any,
        outcome: Any,
        model: Any,
        ids: Any,
        measure: dict[str, Any],
    ) -> None:
        # With both, the probabilities set the prices and the true groups judge them.
        judged = group_proba if groups is None else None
        self.portfolio = as_portfolio(scores, groups, weights, group_proba=judged, outcome=outcome)
        if self.portfolio.is_summary:
            raise InputTypeError("this needs the rows in memory; compute a sample of them")
        if model is None:
            model = FairScore() if group_proba is None else BlindScore()
        if not isinstance(model, FairScore | BlindScore):
            raise InputTypeError(
                f"model must be a FairScore or a BlindScore, not a {type(model).__name__}"
            )
        blind = isinstance(model, BlindScore)
        if (given := group_proba if blind else groups) is None:
            raise InputError(
                f"a {type(model).__name__} needs {'group_proba' if blind else 'groups'}"
            )
        self._model = copy.copy(model).set_params(epsilon=0.0)
        if not model.__sklearn_is_fitted__():
            self._model.fit(scores, given, weights)
        self._rows, self._ids = (scores, given), {} if blind else {"ids": ids}
        # Limits and rebalancing bend the path; otherwise prices move along a straight line.
        bent = isinstance(self._model, FairScore) and not self._model._options.plain
        self._full = None if bent else self._priced(0.0)
        self._measure = measure
        if measure.get("metric") == "parity" and measure.get("threshold") is None:
            measure["threshold"] = default_threshold(self.portfolio.pooled())

    def _priced(self, epsilon: float) -> FloatArray:
        return self._model.set_params(epsilon=epsilon).transform(*self._rows, **self._ids)

    def prices(self, epsilon: float) -> FloatArray:
        if self._full is None:
            return self._priced(epsilon)
        return (1 - epsilon) * self._full + epsilon * self.portfolio.scores

    def unfairness(self, prices: FloatArray) -> float:
        return unfairness(replace(self.portfolio, scores=prices), **self._measure)


def frontier(
    scores: Any,
    groups: Any = None,
    *,
    group_proba: Any = None,
    sample_weight: Any = None,
    outcome: Any = None,
    model: FairScore | BlindScore | None = None,
    ids: Any = None,
    epsilons: Any = None,
    loss: str = "squared_error",
    power: float | None = None,
    **measure: Any,
) -> "pd.DataFrame":
    """Return, for each epsilon, the `unfairness` left, the `rms_change` of prices and the loss.

    Parameters
    ----------
    outcome, loss, power
        With an outcome there is a column named after `loss`: the mean "squared_error", or the mean
        "poisson", "gamma" or "tweedie" deviance. `power` is Tweedie's, 1.5 by default.
    model, ids
        A repair, which is left unchanged. One that is not fitted is fitted on these rows. By default
        it is a `FairScore`, or a `BlindScore` if `group_proba` is given.
    epsilons
        0, 0.1, ..., 1 by default.
    **measure
        The options of `unfairness`, such as `metric`.
    """
    import pandas as pd

    exponent = LOSSES[as_choice(loss, "loss", LOSSES)]
    if power is not None:
        if loss != "tweedie":
            raise InputError(f"power applies to loss='tweedie' only, not to {loss!r}")
        exponent = as_real(power, "power", 1)
    if outcome is None and loss != "squared_error":
        raise InputError(f"the {loss} deviance needs outcome=")
    grid = np.arange(11) / 10 if epsilons is None else as_numbers(epsilons, "epsilons")
    path = _Path(scores, groups, group_proba, sample_weight, outcome, model, ids, measure)
    original, weights, outcomes = (
        path.portfolio.scores,
        path.portfolio.weights,
        path.portfolio.outcomes,
    )
    if outcomes is not None and weights is not None:
        outcomes = np.where(weights > 0, outcomes, 1)
    rows = []
    for done, epsilon in enumerate(grid.tolist()):
        notify("tracing the frontier", done / len(grid))
        prices = path.prices(as_real(epsilon, "epsilons", 0, 1))
        change = np.average((prices - original) ** 2, weights=weights)
        rows.append(
            {"epsilon": epsilon, "unfairness": path.unfairness(prices), "rms_change": change**0.5}
        )
        if outcomes is not None:
            counted = prices if weights is None else np.where(weights > 0, prices, 1)
            rows[-1][loss] = np.average(deviances(outcomes, counted, exponent), weights=weights)
    return pd.DataFrame(rows)


def epsilon_for_budget(
    scores: Any,
    groups: Any = None,
    *,
    budget: float,
    group_proba: Any = None,
    sample_weight: Any = None,
    model: FairScore | BlindScore | None = None,
    ids: Any = None,
    **measure: Any,
) -> float:
    """Return the epsilon that just keeps `unfairness` on these rows within `budget`.

    That is 1 if the scores meet it already. The other arguments are those of `frontier`.
    """
    limit = as_real(budget, "budget", 0)
    path = _Path(scores, groups, group_proba, sample_weight, None, model, ids, measure)

    def excess(epsilon: float) -> float:
        return path.unfairness(path.prices(epsilon)) - limit

    # Unfairness need not rise steadily, as with ties, so look down from 1 for the first that will do.
    tried = []
    for epsilon in (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.0):
        tried.append((epsilon, excess(epsilon)))
        if tried[-1][1] <= 0:
            break
    else:
        least = min(over for _, over in tried) + limit
        raise InputError(
            f"no epsilon meets the budget {limit:g}; the least unfairness is {least:g}"
        )
    (low, under), (high, over) = tried[-1], tried[max(len(tried) - 2, 0)]
    halve = False
    while high - low > _EPSILON_PRECISION:
        share = 0.5 if halve else under / (under - over)
        margin = _EPSILON_PRECISION / 2
        middle, width = (
            min(max(low + share * (high - low), low + margin), high - margin),
            high - low,
        )
        if (value := excess(middle)) <= 0:
            low, under = middle, value
        else:
            high, over = middle, value
        halve = not halve and high - low > width / 2
    return low
