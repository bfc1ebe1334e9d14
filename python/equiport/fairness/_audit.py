"""Every measure, for every group of every attribute."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from equiport import _core
from equiport._inputs import FloatArray, Grouping, as_numbers, check_same_rows
from equiport.fairness._measures import METRICS, default_threshold, group_gaps
from equiport.fairness._portfolio import Portfolio

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Audit:
    """The result of `audit`.

    Attributes
    ----------
    rows, weight, mean
        The number of rows that have weight, their total weight and their weighted mean score.
    threshold
        The threshold of the "parity" measure.
    unfairness
        For each metric, the value of `equiport.unfairness`.
    price_of_fairness
        The value of `equiport.price_of_fairness`.
    groups
        The rows of `by_group`, as dicts.
    """

    rows: int
    weight: float
    mean: float
    threshold: float
    unfairness: dict[str, float]
    price_of_fairness: float
    groups: list[dict[str, Any]]

    @property
    def by_group(self) -> "pd.DataFrame":
        """One row for each group of each attribute, and for each combination of several."""
        import pandas as pd

        return pd.DataFrame(self.groups)

    def to_dict(self) -> dict[str, Any]:
        """Return everything as values that JSON can hold."""
        return asdict(self)


def _ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def _describe_groups(
    portfolio: Portfolio,
    grouping: Grouping,
    name: str,
    pooled: _core.Distributions,
    outcome: FloatArray | None,
) -> list[dict[str, Any]]:
    labels, shares, distributions = portfolio.split(grouping)
    weights = portfolio.weights
    totals = np.array(distributions.totals)
    present = totals > 0
    counted = grouping.codes if weights is None else grouping.codes[weights > 0]
    means = distributions.means()
    (overall,) = pooled.means()
    columns: dict[str, list[Any]] = {
        "group": labels,
        "rows": np.bincount(counted, minlength=len(totals))[present].tolist(),
        "weight": totals[present].tolist(),
        "share": shares,
        "mean": means,
        "ratio": [_ratio(mean, overall) for mean in means],
    }
    if outcome is not None:
        sums = np.bincount(grouping.codes, outcome if weights is None else outcome * weights)
        actual = (sums[present] / totals[present]).tolist()
        columns["actual_over_expected"] = list(map(_ratio, actual, means))
    columns |= {metric: group_gaps(distributions, pooled, metric) for metric in METRICS}
    rows = zip(*columns.values(), strict=True)
    return [{"attribute": name, **dict(zip(columns, row, strict=True))} for row in rows]


def audit(scores: Any, groups: Any, *, sample_weight: Any = None, outcome: Any = None) -> Audit:
    """Compare each group's scores with the pooled scores, by every measure.

    `outcome` is what the score predicts, in the score's unit: for an annual premium weighted by
    exposure, the claim cost divided by the exposure. It adds actual over expected for each group.
    """
    portfolio = Portfolio(scores, groups, sample_weight)
    actual = None
    if outcome is not None:
        actual = as_numbers(outcome, "outcome")
        check_same_rows(*portfolio.arguments, ("outcome", outcome, len(actual)))
    pooled = portfolio.pooled()
    attributes = portfolio.attributes
    names = [a.name or f"attribute {index}" for index, a in enumerate(attributes)]
    tables = [
        _describe_groups(portfolio, attribute, name, pooled, actual)
        for attribute, name in zip(attributes, names, strict=True)
    ]
    measures = {m: sum(max(row[m] for row in table) for table in tables) for m in METRICS}
    cells = portfolio.cells()
    if len(attributes) > 1:
        tables.append(_describe_groups(portfolio, cells, " x ".join(names), pooled, actual))
    _, shares, distributions = portfolio.split(cells)
    return Audit(
        rows=sum(row["rows"] for row in tables[0]),
        weight=pooled.totals[0],
        mean=pooled.means()[0],
        threshold=default_threshold(pooled),
        unfairness=measures,
        price_of_fairness=distributions.dispersion(shares),
        groups=[row for table in tables for row in table],
    )
