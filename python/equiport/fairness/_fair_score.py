"""The barycenter repair."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from equiport import _core
from equiport._inputs import (
    FloatArray,
    Grouping,
    Label,
    as_attributes,
    as_numbers,
    as_real,
    check_same_rows,
    intersect,
    levels_of,
)
from equiport._inputs.columns import Codes, pick_columns, split_columns
from equiport._inputs.rows import describe, is_pandas
from equiport._keys import id_keys, uniforms
from equiport._model import Model
from equiport._partitions import by_partition, is_partitioned
from equiport.errors import InputError, NotFittedError
from equiport.fairness._portfolio import Portfolio, as_portfolio
from equiport.fairness._refinements import Cells, Refinements
from equiport.fairness._repair import Repair, fit_repair
from equiport.fairness._segments import Segments, knot_table
from equiport.fairness._sql import sql_expression
from equiport.transport._knots import DEFAULT_MAX_KNOTS
from equiport.transport._samples import as_stored_names, stored_array

if TYPE_CHECKING:
    import pandas as pd

THIN_ROWS = 100
_LISTED_GROUPS = 10


class FairScore(Model):
    """Give every group the same distribution of scores, with the least mean squared change.

    A score m in group a becomes sum_b p_b Q_b(F_a(m)), where p_b is group b's share of the weight.
    A tied score gets the mean of that over its ranks. On the rows fitted, the weighted total is
    kept and the groups' means become equal. Order within a group is kept on all rows.

    Parameters
    ----------
    epsilon
        The share of the original score to keep: 0 is the full repair and 1 changes nothing. With
        several attributes it may be a list or a dict of one share for each. It can be changed
        without fitting again; the other parameters cannot.
    family
        "gamma", "lognormal", "beta" or "normal": give every group the member of this family that
        is nearest to the barycenter and has its mean.
    credibility
        The weight at which a group's own repair is half trusted, in the unit of `sample_weight`.
        The rest is the attributes' main effects, or no change if there is one attribute.
    max_change
        The largest change of any price as a share of its score, or a pair: the largest fall and rise.
    ties, seed
        "split" spreads a tied score over its ranks, keyed on `seed` and the `ids` of `transform`.
    max_knots
        A group's map is exact up to this many distinct scores, and a table of them beyond.
    domain
        "probability", "positive" or "real": where scores beyond the fitted ones must stay.
        "auto" takes the narrowest that holds the fitted scores.

    Attributes
    ----------
    groups_, shares_
        The groups' labels (tuples, with several attributes) and their shares of the weight.
    thin_groups_
        The number of rows in each group that had fewer than 100.
    group_names_
        The names of the attributes fitted, or None where they had none.
    score_name_, price_of_fairness_, domain_, family_parameters_
        The score's name, `price_of_fairness` on the rows fitted, the domain in use and the fitted
        law. With several scores, these and the next are lists.
    knot_error_, knot_relative_error_
        The tables' largest departure from the exact plain repair, on the rows fitted.
    resolution_
        How far a summary moved any score, as a share of its size: 0 unless the fit was on Dask or
        on a streamed file, or the prices are worked out on summaries of groups past `max_knots`.
    """

    def __init__(
        self,
        epsilon: Any = 0.0,
        *,
        family: str | None = None,
        credibility: float = 0.0,
        max_change: Any = None,
        ties: str = "mean",
        seed: int = 0,
        max_knots: int = DEFAULT_MAX_KNOTS,
        domain: str = "auto",
    ) -> None:
        self.epsilon = epsilon
        self.family = family
        self.credibility = credibility
        self.max_change = max_change
        self.ties = ties
        self.seed = seed
        self.max_knots = max_knots
        self.domain = domain

    def fit(self, scores: Any, groups: Any, sample_weight: Any = None) -> Self:
        """Learn each group's map. With several attributes, the groups are their combinations.

        `scores` may be several columns, each of which is repaired by itself.
        """
        options = self._refinements().checked()
        fitted: dict[str, Any] = {"scores": []}
        for name, column in _score_columns(scores):
            portfolio = as_portfolio(column, groups, sample_weight)
            names = [attribute.name for attribute in portfolio.attributes]
            fitted["group_names"] = None if None in names else names
            _as_epsilons(self.epsilon, len(names), fitted["group_names"])
            rows, grouped = portfolio.row_counts(portfolio.cells), portfolio.split(portfolio.cells)
            name, resolution = name or portfolio.score_name, portfolio.resolution
            del portfolio  # frees the codes before the fit's peak of memory
            state = fit_repair(grouped, name, options, self.max_knots, self.domain)
            fitted["scores"].append(state | {"resolution": resolution})
        totals = grouped.distributions.totals
        fitted |= {
            "groups": grouped.labels,
            "shares": grouped.shares,
            "weight": sum(totals),
            "rows": [count for count, total in zip(rows, totals, strict=True) if total],
            "refinements": options._asdict(),
        }
        return self._adopt(fitted)

    @by_partition
    def transform(self, scores: Any, groups: Any, *, ids: Any = None) -> FloatArray:
        """Return each row's repaired score, which does not depend on the other rows.

        With several scores the result has a column for each. `ids` are needed if ties are split.
        """
        self._require_fitted()
        return self._prices(scores, groups, ids, self._epsilons())

    def fit_transform(
        self, scores: Any, groups: Any, sample_weight: Any = None, *, ids: Any = None
    ) -> FloatArray:
        """Fit, and return the repaired scores of the same rows."""
        return self.fit(scores, groups, sample_weight).transform(scores, groups, ids=ids)

    def steps(
        self, scores: Any, groups: Any, order: Sequence[str | int] | None = None, *, ids: Any = None
    ) -> "pd.DataFrame":
        """Return the original scores, and the prices as one attribute after another is repaired.

        `order` lists the attributes by name or position. The last column is the same in any order.
        """
        import pandas as pd

        self._repair(None)
        epsilons, names = self._epsilons(), self._attribute_names()
        order = names if order is None else list(order)
        positions = [names.index(step) if step in names else step for step in order]
        if len(positions) != len(names) or set(positions) != set(range(len(names))):
            raise InputError(f"order must list each of the attributes {names} once, not {order}")
        columns = [as_numbers(scores, "scores")]
        for done in range(1, len(names) + 1):
            partial = tuple(e if k in positions[:done] else 1.0 for k, e in enumerate(epsilons))
            columns.append(self._prices(scores, groups, ids, partial))
        headings = ["original", *(names[int(position)] for position in positions)]
        index = scores.index if is_pandas(scores) else None
        return pd.DataFrame(np.column_stack(columns), index, headings)

    def to_table(self, score: str | None = None) -> "pd.DataFrame":
        """Return the prices as a table with one row for each group and range of scores.

        A score from `score_from` up to but not including `score_to` costs
        `price + slope * (score - score_at)`. `score` picks one of several scores.
        """
        return knot_table(self._segments(score), self.groups_, self._attribute_names())

    def to_sql(self, score: str | None = None, groups: Any = None, dialect: str = "duckdb") -> str:
        """Return one SQL expression that gives the price of `transform`, or NULL where that raises.

        `score` and `groups` name the columns, by default as at the fit. `dialect` is "duckdb",
        "postgresql", "sqlite" or "spark".
        """
        repair, segments = self._repair(score), self._segments(score)
        groups = [groups] if isinstance(groups, str) else groups
        columns = self.group_names_ if groups is None else list(groups)
        if (score := score or repair.name) is None or columns is None:
            raise InputError("the model was fitted on unnamed columns; pass score= and groups=")
        if len(columns) != self._attribute_count:
            raise InputError(
                f"groups must name {self._attribute_count} column(s), not {len(columns)}"
            )
        if sorted(columns) == sorted(self.group_names_ or ()):
            columns = self.group_names_ or columns
        domain = repair.maps.domain if repair.maps.enforces_domain else "real"
        return sql_expression(segments, self.groups_, score, columns, domain, dialect)

    def _refinements(self) -> Refinements:
        return Refinements(self.family, self.credibility, self.max_change, self.ties, self.seed)

    def _require_fitted(self) -> None:
        super()._require_fitted()
        asked = self._refinements()
        if (asked if asked.max_change is None else asked.checked()) != self._options:
            raise NotFittedError(
                "options other than epsilon have changed since the fit; call fit again"
            )

    def _segments(self, score: str | None) -> list[Segments]:
        tariff = self._repair(score).tariff(self._epsilons())
        if tariff.split is not None:
            raise InputError(
                "split ties depend on ids, so they have no table; fit with ties='mean'"
            )
        tables = (tariff.maps.table(group, tariff.stay) for group in range(len(self.groups_)))
        return [Segments.of(*table) for table in tables]

    def _repair(self, score: str | None) -> Repair:
        """Return the only repair, or the one of several that is named `score`."""
        self._require_fitted()
        named = [r for r in self._repairs if len(self._repairs) == 1 or r.name == score is not None]
        if not named:
            raise InputError(
                f"the model has the scores {self.score_name_}, and this needs one by name"
            )
        return named[0]

    def _attribute_names(self) -> list[str]:
        return self.group_names_ or [f"attribute {k}" for k in range(self._attribute_count)]

    def _epsilons(self) -> tuple[float, ...]:
        return _as_epsilons(self.epsilon, self._attribute_count, self.group_names_)

    def _result_names(self, rows: Any) -> list[Any]:
        return [k if repair.name is None else repair.name for k, repair in enumerate(self._repairs)]

    def _prices(
        self, scores: Any, groups: Any, ids: Any, epsilons: tuple[float, ...]
    ) -> FloatArray:
        columns = [scores] if len(self._repairs) == 1 else self._fitted_columns(scores)
        attributes = as_attributes(groups, self.group_names_)
        rows = [("groups", groups, len(attributes[0].codes))]
        if len(attributes) != self._attribute_count and rows[0][2] > 0:
            raise InputError(
                f"groups has {len(attributes)} column(s), but the model was fitted with "
                f"{self._attribute_count}; pass the same attributes"
            )
        if self._options.ties == "split":
            if ids is None:
                raise InputError("ties are split by policy id; pass ids=")
            draws = uniforms(id_keys(ids), f"{self._options.seed} tie")
            rows.append(("ids", ids, len(draws)))
        codes, results = self._fitted_codes(intersect(attributes)), []
        for repair, column in zip(self._repairs, columns, strict=False):
            values, tariff = as_numbers(column, "scores"), repair.tariff(epsilons)
            check_same_rows(("scores", column, len(values)), *rows)
            prices = tariff.maps.apply(values, "scores", codes, tariff.stay)
            if tariff.split is not None:
                prices = tariff.split.apply(values, codes, draws, prices)
            results.append(prices)
        return results[0] if len(results) == 1 else np.column_stack(results)

    def _fitted_columns(self, scores: Any) -> list[Any]:
        columns = _score_columns(scores)
        if columns[0][0] is not None and None not in self.score_name_:
            return list(pick_columns(columns, self.score_name_, "scores").values())
        if len(columns) != len(self._repairs):
            raise InputError(
                f"scores has {len(columns)} column(s), but the model was fitted with {len(self._repairs)}"
            )
        return [column for _, column in columns]

    def _fitted_codes(self, grouping: Grouping) -> Codes:
        try:
            _core.recode(grouping.codes, [self._positions[label] for label in grouping.labels])
        except KeyError as error:
            label = error.args[0]
            row = grouping.first_rows[grouping.labels.index(label)]
            known = ", ".join(map(repr, self.groups_[:_LISTED_GROUPS]))
            more = ", ..." if len(self.groups_) > _LISTED_GROUPS else ""
            raise InputError(
                f"{describe('groups', grouping.name)} has group {label!r} at index {row}, which was "
                f"not present at fit, or had no weight there (fitted: {known}{more}); "
                "correct the label, or fit on rows that include it"
            ) from None
        return grouping.codes

    def _restore(self, fitted: dict[str, Any]) -> None:
        labels: list[Label] = [tuple(k) if isinstance(k, list) else k for k in fitted["groups"]]
        self._positions = {label: position for position, label in enumerate(labels)}
        self._attribute_count = len(levels_of(labels[0]))
        self._options = Refinements(**fitted["refinements"]).checked()
        self.groups_ = labels
        self.shares_ = [float(share) for share in fitted["shares"]]
        self.group_names_ = as_stored_names(fitted["group_names"])
        if len(self.group_names_ or levels_of(labels[-1])) != self._attribute_count:
            raise ValueError("there is not one name for each attribute")
        counts = zip(labels, fitted["rows"] or (), strict=False)
        self.thin_groups_ = {label: rows for label, rows in counts if rows < THIN_ROWS}
        cells = Cells(labels, np.array(self.shares_), float(fitted["weight"]))
        self._repairs = [Repair(state, cells, self._options) for state in fitted["scores"]]

        def by_score(values: list[Any]) -> Any:
            return values if len(values) > 1 else values[0]

        epsilons = self._epsilons()
        self.domain_ = by_score([r.tariff(epsilons).maps.domain for r in self._repairs])
        self.score_name_ = by_score([r.name for r in self._repairs])
        self.price_of_fairness_ = by_score([r.price_of_fairness for r in self._repairs])
        self.family_parameters_ = by_score([r.law and r.law.parameters() for r in self._repairs])
        self.knot_error_ = by_score([r.maps.error for r in self._repairs])
        self.knot_relative_error_ = by_score([r.maps.relative_error for r in self._repairs])

    def _rehearse(self) -> None:
        stored_array(self.shares_, len(self.groups_))
        for repair in self._repairs:
            if repair.summary_state is not None:
                repair.summary.distributions()

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if hasattr(self.epsilon, "keys"):  # such as a pandas Series
            state["params"]["epsilon"] = {str(name): share for name, share in self.epsilon.items()}
        return state

    @property
    def resolution_(self) -> float:
        self._require_fitted()
        return max(repair.resolution(self._epsilons()) for repair in self._repairs)


def _score_columns(scores: Any) -> list[tuple[str | None, Any]]:
    if is_partitioned(scores):
        return (
            [(str(k), scores[k]) for k in scores.columns] if scores.ndim == 2 else [(None, scores)]
        )
    if is_pandas(scores) and scores.ndim == 2 and scores.shape[1]:
        return [(str(name), column) for name, column in scores.items()]  # each keeps the index
    columns = None if isinstance(scores, Portfolio) else split_columns(scores, "scores")
    return columns or [(None, scores)]


def _as_epsilons(epsilon: Any, count: int, names: list[str] | None) -> tuple[float, ...]:
    """Return one share for each attribute."""
    if type(epsilon) is float and 0 <= epsilon <= 1:
        return (epsilon,) * count
    if hasattr(epsilon, "keys"):
        if names is None or sorted(map(str, epsilon.keys())) != sorted(names):
            raise InputError(
                f"epsilon names {list(epsilon.keys())}, but the attributes are {names or 'unnamed'}; "
                "give a share for each"
            )
        by_name = {str(name): share for name, share in epsilon.items()}
        epsilon = [by_name[name] for name in names]
    if isinstance(epsilon, str) or not hasattr(epsilon, "__len__"):
        return (as_real(epsilon, "epsilon", 0, 1),) * count
    if len(epsilon) != count:
        raise InputError(
            f"epsilon has {len(epsilon)} shares for {count} attribute(s); give one, or one each"
        )
    return tuple(as_real(share, "epsilon", 0, 1) for share in epsilon)
