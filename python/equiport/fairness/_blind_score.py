"""The repair that never sees the attribute."""

from statistics import NormalDist
from typing import Any, Self

import numpy as np

from equiport import _core
from equiport._inputs import FloatArray, as_numbers, as_real, as_sample, check_same_rows, name_of
from equiport._inputs.probabilities import as_probabilities
from equiport._model import Model
from equiport._partitions import by_partition
from equiport.errors import InputError, TooLargeError
from equiport.fairness._parity import fit_shifts
from equiport.fairness._portfolio import probability_labels
from equiport.transport._knots import DOMAINS, choose_domain
from equiport.transport._samples import WeightedPoints, as_stored_names, stored_array

MAX_BLIND_GROUPS = 50
# A direction in which the probabilities explain less of the groups than this is rounding.
_LEAST_EXPLAINED = 1e-10
_INNER_KNOTS = _core.MAX_SEGMENTS - 1
_LEVELS = np.array([0, *map(NormalDist().cdf, np.linspace(-2.7, 2.7, _INNER_KNOTS - 2)), 1])


class BlindScore(Model):
    """Give every group the same distribution of prices without knowing anyone's group.

    A price depends on the score and on the probabilities of the groups given the permitted features,
    and rises continuously with the score. On the rows fitted, the weighted total is kept, and the
    groups' means are equal when each row counts toward each group by its probability. The true groups
    gain parity as far as the probabilities are right.

    Parameters
    ----------
    epsilon
        The share of the original score to keep. It can be changed without fitting again.

    Attributes
    ----------
    groups_, shares_
        The groups (the columns' names or positions), and their expected shares of the weight.
    explained_
        The share of the groups' variation that the probabilities explain: 0 if they are constant, and
        1 if they are certain. The smaller it is, the further prices must move.
    score_name_, probability_names_
        The names of the columns fitted, or None where they had none.
    """

    def __init__(self, epsilon: float = 0.0) -> None:
        self.epsilon = epsilon

    def fit(self, scores: Any, group_proba: Any, sample_weight: Any = None) -> Self:
        """Learn the repair. `group_proba` has a column for each group, or one for the second of two."""
        as_real(self.epsilon, "epsilon", 0, 1)
        values, weights = as_sample(scores, sample_weight, "scores", "sample_weight")
        probabilities, names = as_probabilities(group_proba, len(values))
        check_same_rows(
            ("scores", scores, len(values)),
            ("group_proba", group_proba, len(probabilities)),
            ("sample_weight", sample_weight, len(values)),
        )
        if probabilities.shape[1] > MAX_BLIND_GROUPS:
            raise TooLargeError(
                f"group_proba has {probabilities.shape[1]} groups, and the limit is "
                f"{MAX_BLIND_GROUPS}; merge some"
            )
        knots = _knots(_core.Distributions(values, weights))
        weights = np.ones(len(values)) if weights is None else weights
        if not (used := weights > 0).all():
            values, probabilities, weights = values[used], probabilities[used], weights[used]
        weights = weights / weights.sum()
        state = _whitening(probabilities, weights)
        features = _features(probabilities, state["shares"], state["projection"])
        state |= {"knots": knots, "shifts": fit_shifts(values, features, weights, knots)}
        return self._adopt(state | {"score_name": name_of(scores), "probability_names": names})

    @by_partition
    def transform(self, scores: Any, group_proba: Any) -> FloatArray:
        """Return each row's price, which does not depend on the other rows."""
        self._require_fitted()
        epsilon, values = as_real(self.epsilon, "epsilon", 0, 1), as_numbers(scores, "scores")
        probabilities, _ = as_probabilities(group_proba, len(values), self.probability_names_)
        check_same_rows(
            ("scores", scores, len(values)), ("group_proba", group_proba, len(probabilities))
        )
        if len(values) == 0:
            return values.copy()
        if probabilities.shape[1] != len(self.groups_):
            raise InputError(
                f"group_proba has {probabilities.shape[1]} groups, but the model was fitted with "
                f"{len(self.groups_)}; pass the same columns"
            )
        # A probability beyond those fitted must not move a price further than they did.
        for column, (low, high) in zip(probabilities.T, self._ranges, strict=True):
            column.clip(low, high, out=column)
        features = _features(probabilities, self._shares, self._projection)
        prices = self._thresholds.prices(values, features.reshape(-1))
        return (1 - epsilon) * prices + epsilon * values if epsilon else prices

    def fit_transform(self, scores: Any, group_proba: Any, sample_weight: Any = None) -> FloatArray:
        """Fit, and return the prices of the same rows."""
        return self.fit(scores, group_proba, sample_weight).transform(scores, group_proba)

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._shares = stored_array(fitted["shares"], -1)
        self._ranges = stored_array(fitted["ranges"], len(self._shares), 2).tolist()
        self._projection = stored_array(fitted["projection"], len(self._shares), -1)
        self._knots = knots = stored_array(fitted["knots"], -1)
        shifts = stored_array(fitted["shifts"], self._projection.shape[1] * len(knots))
        self._thresholds = _core.Thresholds(knots, shifts)
        self.score_name_: str | None = fitted["score_name"]
        self.probability_names_ = as_stored_names(fitted["probability_names"])
        if len(self.probability_names_ or self._shares) not in (1, len(self._shares)):
            raise ValueError("there is not one name for each group")
        self.groups_ = probability_labels(self.probability_names_, len(self._shares))
        self.shares_: list[float] = self._shares.tolist()
        self.explained_ = float(fitted["explained"])


def _knots(distribution: _core.Distributions) -> FloatArray:
    """Cut the price axis at the scores' quantiles, with room to spare at both ends."""
    knots = np.unique(distribution.quantiles(_LEVELS))
    while 1 < len(knots) < _INNER_KNOTS and len(knots) < len(finer := _with_midpoint(knots)):
        knots = finer
    low, high = knots[0], knots[-1]
    floor, top = DOMAINS[choose_domain("auto", low, high)]
    room = high - low or max(abs(low), 1)
    ends = max(low - room, (floor + low) / 2), min(high + room, (top + high) / 2)
    return np.union1d(knots, ends)


def _with_midpoint(knots: FloatArray) -> FloatArray:
    widest = int(np.argmax(np.diff(knots)))
    return np.union1d(knots, knots[widest : widest + 2].mean())


def _whitening(probabilities: FloatArray, weights: FloatArray) -> dict[str, Any]:
    """Find the projection that gives the probabilities unit covariance, after a column of zeros."""
    ranges = np.array([(column.min(), column.max()) for column in probabilities.T])
    shares, cov = WeightedPoints(probabilities, weights).moments()
    scales = np.divide(1, np.sqrt(shares), out=np.zeros(len(shares)), where=shares > 0)
    explained, directions = np.linalg.eigh(cov * scales * scales[:, None])
    kept = explained > _LEAST_EXPLAINED
    projection = scales[:, None] * directions[:, kept] / np.sqrt(explained[kept])
    return {
        "shares": shares,
        "ranges": ranges,
        "projection": np.ascontiguousarray(np.c_[np.zeros(len(shares)), projection]),
        "explained": float(explained[kept].sum() / max(np.count_nonzero(shares) - 1, 1)),
    }


def _features(probabilities: FloatArray, shares: FloatArray, projection: FloatArray) -> FloatArray:
    constant = np.eye(1, projection.shape[1])[0]
    return _core.affine_map(probabilities, shares, projection, constant).reshape(-1, len(constant))
