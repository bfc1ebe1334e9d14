"""Every measure, for every group of every attribute."""

import math
import os
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from equiport import _core
from equiport._inputs import Grouping, as_count, as_numbers, as_real, check_same_rows
from equiport.errors import InputError, TooLargeError
from equiport.fairness._changes import describe_changes
from equiport.fairness._measures import METRICS, default_threshold, group_gaps
from equiport.fairness._portfolio import GroupedScores, Portfolio, as_portfolio
from equiport.fairness._uncertainty import Uncertainty, uncertainty
from equiport.transport._summary import PICTURE_POINTS, Summary

if TYPE_CHECKING:
    import pandas as pd

_DEFAULT_RESAMPLES = 200
_MAX_RESAMPLED_GROUPS = 5000
# Resampling fewer rows than this would give an interval that is far too narrow.
_FEWEST_ROWS = 5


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
    intervals, noise_floor, p_values
        For each metric, the bootstrap limits of `unfairness`, the value that shuffled groups stay
        under, and the share of shuffles that reach it. Empty without resamples.
    resamples, level, seed
        What those were made with.
    score_name, attributes, imputed
        The columns' names, and whether the groups came as probabilities.
    resolution
        0, unless the rows were summarised: see `FairScore.resolution_`.
    after, changes
        Given repaired scores: their own audit, and the rows of `winners_and_losers` as dicts.
    """

    rows: int
    weight: float
    mean: float
    threshold: float
    unfairness: dict[str, float]
    price_of_fairness: float
    groups: list[dict[str, Any]]
    intervals: dict[str, tuple[float, float]]
    noise_floor: dict[str, float]
    p_values: dict[str, float]
    resamples: int
    level: float
    seed: int
    score_name: str | None
    attributes: list[str]
    imputed: bool
    resolution: float
    _summaries: dict[str, Summary] = field(repr=False, compare=False)
    after: "Audit | None" = None
    changes: list[dict[str, Any]] | None = None

    @property
    def by_group(self) -> "pd.DataFrame":
        """One row for each group of each attribute, and for each combination of several."""
        import pandas as pd

        table = pd.DataFrame(self.groups)
        return table.astype({name: float for name in table.columns[2:] if table[name].isna().all()})

    @property
    def winners_and_losers(self) -> "pd.DataFrame":
        """For each group, the shares that pay more and less after the repair, and by how much."""
        import pandas as pd

        if self.changes is None:
            raise InputError("this audit has no repaired scores; pass repaired= to audit")
        return pd.DataFrame(self.changes)

    def to_dict(self) -> dict[str, Any]:
        """Return everything as values that JSON can hold."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        return values | {"after": self.after and self.after.to_dict()}

    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, title: str | None = None
    ) -> str:
        """Return the audit as one self-contained page, and write it to `path` if one is given."""
        from equiport.report import audit_page

        return audit_page(self, path, title)

    def _repr_html_(self) -> str:
        from equiport.report import audit_fragment

        return audit_fragment(self)


def _ratio(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def _describe_groups(
    portfolio: Portfolio,
    grouping: Grouping,
    grouped: GroupedScores,
    pooled: _core.Distributions,
    threshold: float,
) -> list[dict[str, Any]]:
    labels, shares, distributions = grouped
    totals = np.array(distributions.totals)
    present = totals > 0
    means = distributions.means()
    (overall,) = pooled.means()
    columns: dict[str, list[Any]] = {
        "group": labels,
        "rows": np.array(portfolio.row_counts(grouping))[present].tolist(),
        "weight": totals[present].tolist(),
        "share": shares,
        "mean": means,
        "ratio": [_ratio(mean, overall) for mean in means],
    }
    if portfolio.outcomes is not None:
        actual = (portfolio.sums(grouping, portfolio.outcomes)[present] / totals[present]).tolist()
        columns["actual_over_expected"] = list(map(_ratio, actual, means))
    columns |= {
        metric: group_gaps(distributions, pooled, metric, threshold=threshold) for metric in METRICS
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _with_limits(row: dict[str, Any], index: int, limits: Uncertainty) -> dict[str, Any]:
    """Return the row of group number `index`, with each figure followed by its limits."""
    too_few = ("low", "high") if row["rows"] < _FEWEST_ROWS else ()
    result = {}
    for name, figure in row.items():
        result[name] = figure
        for suffix, by_name in zip(limits._fields, limits, strict=True):
            if name in by_name:
                value = float(by_name[name][index])
                known = math.isfinite(value) and suffix not in too_few
                result[f"{name}_{suffix}"] = value if known else None
    return result


def _groupings(portfolio: Portfolio) -> dict[str, Grouping]:
    named = {a.name or f"attribute {index}": a for index, a in enumerate(portfolio.attributes)}
    return named | {" x ".join(named): portfolio.cells}


def _audit(
    portfolio: Portfolio, resamples: int, level: float, seed: int, threshold: float | None = None
) -> Audit:
    pooled, tables, summaries = portfolio.pooled(), {}, {}
    threshold = default_threshold(pooled) if threshold is None else threshold
    for name, grouping in _groupings(portfolio).items():
        grouped = portfolio.split(grouping)
        described = _describe_groups(portfolio, grouping, grouped, pooled, threshold)
        tables[name] = [{"attribute": name, **row} for row in described]
        summaries[name] = Summary.of(grouped.distributions, PICTURE_POINTS)
    attributes = list(tables)[: len(portfolio.attributes)]
    measures = {m: sum(max(row[m] for row in tables[a]) for a in attributes) for m in METRICS}
    groups = [row for table in tables.values() for row in table]
    limits = Uncertainty({}, {}, {}, {})
    if resamples:
        exact = {m: [*(row[m] for row in groups), measures[m]] for m in METRICS}
        limits = uncertainty(
            portfolio, pooled, threshold, exact, resamples=resamples, level=level, seed=seed
        )
        groups = [_with_limits(row, index, limits) for index, row in enumerate(groups)]
    return Audit(
        rows=portfolio.row_count(),
        weight=pooled.totals[0],
        mean=pooled.means()[0],
        threshold=threshold,
        unfairness=measures,
        price_of_fairness=grouped.distributions.dispersion(grouped.shares),
        groups=groups,
        intervals={m: (float(limits.low[m][-1]), float(limits.high[m][-1])) for m in limits.floor},
        noise_floor={m: float(values[-1]) for m, values in limits.floor.items()},
        p_values={m: float(values[-1]) for m, values in limits.p_value.items()},
        resamples=resamples,
        level=level,
        seed=seed,
        score_name=portfolio.score_name,
        attributes=attributes,
        imputed=portfolio.imputed,
        resolution=portfolio.resolution,
        _summaries=summaries,
    )


def _as_resamples(resamples: int | None, level: float, portfolio: Portfolio) -> int:
    many_groups = len(portfolio.cells.labels) > _MAX_RESAMPLED_GROUPS
    fewest = math.ceil(2 / (1 - level) - 1 - 1e-9)
    if resamples is None:
        return 0 if many_groups or portfolio.is_summary else max(_DEFAULT_RESAMPLES, fewest)
    count = as_count(resamples, "resamples", 0, 100_000)
    if count and portfolio.is_summary:
        raise InputError(
            "resampling needs the rows, but these were summarised; audit a sample of them"
        )
    if count and many_groups:
        raise TooLargeError(
            f"resampling is limited to {_MAX_RESAMPLED_GROUPS:,} groups; merge some"
        )
    if 0 < count < fewest:
        raise InputError(f"level {level:g} needs at least {fewest} resamples, not {count}")
    return count


def audit(
    scores: Any,
    groups: Any = None,
    *,
    group_proba: Any = None,
    sample_weight: Any = None,
    outcome: Any = None,
    repaired: Any = None,
    resamples: int | None = None,
    level: float = 0.95,
    seed: int = 0,
) -> Audit:
    """Compare each group's scores with the pooled scores, by every measure.

    Parameters
    ----------
    scores, groups, group_proba, sample_weight
        As for `unfairness`.
    outcome
        What the score predicts, in the score's unit: for an annual premium weighted by exposure, the
        claim cost divided by the exposure. It adds actual over expected for each group.
    repaired
        The same rows' scores after a repair. It adds their audit, and who pays more or less.
    resamples, level, seed
        For the bootstrap intervals and the permutation noise floor, which take rows as independent.
        0 leaves them out. By default there are 200, or none on Dask or beyond 5,000 groups.
    """
    level, seed = as_real(level, "level", 0.5, 0.9999), as_count(seed, "seed", 0, 2**64 - 1)
    portfolio = as_portfolio(
        scores, groups, sample_weight, group_proba=group_proba, outcome=outcome
    )
    count = _as_resamples(resamples, level, portfolio)
    if repaired is None:
        return _audit(portfolio, count, level, seed)
    if portfolio.is_summary:
        raise InputError(
            "repaired= needs the rows, but these were summarised; audit a sample of them"
        )
    prices = as_numbers(repaired, "repaired")
    given = {
        "scores": scores,
        "groups": groups,
        "group_proba": group_proba,
        "sample_weight": sample_weight,
        "outcome": outcome,
    }
    rows = [(name, value, len(portfolio.scores)) for name, value in given.items()]
    check_same_rows(*rows, ("repaired", repaired, len(prices)))
    before = _audit(portfolio, count, level, seed)
    return replace(
        before,
        after=_audit(replace(portfolio, scores=prices), count, level, seed, before.threshold),
        changes=describe_changes(portfolio, prices, _groupings(portfolio)),
    )
