"""Scores with their groups and weights, checked against one another, whole or in summary."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from equiport import _core
from equiport._inputs import (
    FloatArray,
    Grouping,
    Label,
    as_attributes,
    as_numbers,
    as_sample,
    check_same_rows,
    intersect,
    levels_of,
    name_of,
)
from equiport._inputs.numbers import realigned
from equiport._inputs.probabilities import as_probabilities
from equiport._memory import require_memory
from equiport._partitions import is_partitioned, reduce_partitions
from equiport.errors import InputError
from equiport.transport._summary import Summary

# A summary has about this many points in all, but each group gets between the two limits.
_SUMMARY_POINTS = 1 << 20
_GROUP_POINTS = (1 << 10, 1 << 16)


class GroupedScores(NamedTuple):
    """The score distribution of each group that has weight, in the order of the labels."""

    labels: list[Label]
    shares: list[float]
    distributions: _core.Distributions


@dataclass(frozen=True, eq=False)
class Portfolio:
    """Rows of policies, or the points of a summary of them.

    With `probabilities`, the one attribute has labels but no codes. In a summary, `copies` holds
    numbers of rows and `outcomes` means, both true only for whole cells.
    """

    scores: FloatArray
    weights: FloatArray | None
    attributes: list[Grouping]
    score_name: str | None
    probabilities: FloatArray | None = None
    outcomes: FloatArray | None = None
    copies: FloatArray | None = None
    resolution: float = 0.0
    imputed: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        state.pop("cells", None)
        attributes = [a._replace(codes=a.codes.copy()) for a in state["attributes"]]
        vars(self).update(realigned(state), attributes=attributes)

    @property
    def is_summary(self) -> bool:
        return self.copies is not None

    @cached_property
    def cells(self) -> Grouping:
        """The intersection of all the attributes."""
        several = len(self.attributes) > 1
        return intersect(self.attributes).sorted() if several else self.attributes[0]

    def pooled(self) -> _core.Distributions:
        return _core.Distributions(self.scores, self.weights)

    def split(self, grouping: Grouping) -> GroupedScores:
        scores, weights, codes, labels = self.scores, self.weights, grouping.codes, grouping.labels
        if self.probabilities is not None:
            require_memory(
                44 * self.probabilities.size, "counting rows toward every group", "pass fewer rows"
            )
            weights = (self.probabilities.T * (1 if weights is None else weights)).ravel()
            codes = np.repeat(np.arange(len(labels), dtype=np.uint32), len(scores))
            scores = np.tile(scores, len(labels))
        distributions = _core.Distributions(scores, weights, codes, len(labels))
        totals = {k: total for k, total in zip(labels, distributions.totals, strict=True) if total}
        whole = sum(totals.values())
        return GroupedScores(list(totals), [t / whole for t in totals.values()], distributions)

    def sums(self, grouping: Grouping, values: Any) -> FloatArray:
        """Return each group's weighted sum of a value given for every row."""
        terms = values * (1.0 if self.weights is None else self.weights)
        if self.probabilities is not None:
            return terms @ self.probabilities
        return np.bincount(grouping.codes, terms, len(grouping.labels))

    def row_count(self) -> int:
        """Return the number of rows that have weight."""
        if self.copies is not None:
            return round(self.copies.sum())
        return len(self.scores) if self.weights is None else int(np.count_nonzero(self.weights))

    def row_counts(self, grouping: Grouping) -> list[Any]:
        """Return each group's number of rows that have weight; with probabilities, as expected."""
        if self.probabilities is not None:
            counted = np.ones(len(self.scores)) if self.weights is None else self.weights > 0
            return (counted @ self.probabilities).tolist()
        if self.copies is not None:
            counts = np.bincount(grouping.codes, self.copies)
            return (counts if self.imputed else counts.astype(int)).tolist()
        return _core.count_codes(grouping.codes, self.weights, len(grouping.labels))

    def summarised(self) -> "Portfolio":
        """Return a portfolio of bounded size that has nearly the same distribution in every cell."""
        labels, _, distributions = self.split(self.cells)
        size = min(max(_SUMMARY_POINTS // len(labels), _GROUP_POINTS[0]), _GROUP_POINTS[1])
        summary = Summary.of(distributions, size, self.resolution)
        totals, codes = np.array(distributions.totals), summary.codes()
        present = totals > 0
        copies, outcomes = np.zeros(len(codes)), None
        copies[summary.offsets[:-1]] = np.array(self.row_counts(self.cells))[present]
        if self.outcomes is not None:
            outcomes = (self.sums(self.cells, self.outcomes)[present] / totals[present])[codes]
        levels = zip(*map(levels_of, labels), strict=True)
        return replace(
            self,
            probabilities=None,
            scores=summary.values,
            weights=summary.masses * totals[present][codes],
            attributes=[
                Grouping(
                    attribute.name, codes.copy(), list(of_cells), summary.offsets[:-1]
                ).sorted()
                for attribute, of_cells in zip(self.attributes, levels, strict=True)
            ],
            outcomes=outcomes,
            copies=copies,
            resolution=summary.resolution,
        )


def concatenated(parts: Sequence[Portfolio]) -> Portfolio:
    """Join portfolios of the same columns: all of them rows, or all summaries."""
    if len(parts) == 1:
        return parts[0]

    def joined(field: str) -> Any:
        arrays = [getattr(part, field) for part in parts]
        return None if arrays[0] is None else np.concatenate(arrays)

    attributes = []
    for pieces in zip(*(part.attributes for part in parts), strict=True):
        codes, labels, first_rows, start = [], list[Label](), [], 0
        for piece, part in zip(pieces, parts, strict=True):
            codes.append(piece.codes + np.uint32(len(labels)))
            labels += piece.labels
            first_rows += [start + row for row in piece.first_rows]
            start += len(part.scores)
        if parts[0].probabilities is not None:
            labels, first_rows = pieces[0].labels, pieces[0].first_rows
        grouping = Grouping(pieces[0].name, np.concatenate(codes), labels, first_rows)
        attributes.append(grouping if parts[0].probabilities is not None else grouping.sorted())
    columns = {
        name: joined(name) for name in ("scores", "weights", "probabilities", "outcomes", "copies")
    }
    resolution = max(part.resolution for part in parts)
    return replace(parts[0], **columns, attributes=attributes, resolution=resolution)


def merged(summaries: Sequence[Portfolio | None]) -> Portfolio | None:
    """Summarise several summaries, where None stands for no weight."""
    parts = [part for part in summaries if part is not None]
    return concatenated(parts).summarised() if parts else None


def read_part(
    scores: Any, groups: Any, sample_weight: Any, group_proba: Any = None, outcome: Any = None
) -> Portfolio | None:
    """Read some of a portfolio's rows, which unlike the whole may be none or have no weight."""
    if len(as_numbers(scores, "scores")) == 0:
        return None
    if sample_weight is not None and not as_numbers(sample_weight, "sample_weight").any():
        _read(scores, groups, None, group_proba, outcome)
        return None
    return _read(scores, groups, sample_weight, group_proba, outcome)


def _summarise_part(**columns: Any) -> Portfolio | None:
    part = read_part(**columns)
    return part and part.summarised()


def require_rows(portfolio: Portfolio | None) -> Portfolio:
    if portfolio is None:
        raise InputError("there is no row that has weight; at least one is needed")
    return portfolio


def as_portfolio(
    scores: Any, groups: Any, sample_weight: Any, *, group_proba: Any = None, outcome: Any = None
) -> Portfolio:
    """Check users' columns, or summarise them if they are on Dask. `scores` may be a portfolio already."""
    if isinstance(scores, Portfolio):
        return scores
    if (groups is None) == (group_proba is None):
        raise InputError("pass either groups or group_proba")
    if not is_partitioned(scores):
        return _read(scores, groups, sample_weight, group_proba, outcome)
    columns = {"scores": scores, "groups": groups, "sample_weight": sample_weight}
    columns |= {"group_proba": group_proba, "outcome": outcome}
    return require_rows(reduce_partitions(_summarise_part, merged, columns))


def _read(
    scores: Any, groups: Any, sample_weight: Any, group_proba: Any, outcome: Any
) -> Portfolio:
    values, weights = as_sample(scores, sample_weight, "scores", "sample_weight")
    rows = [("scores", scores, len(values))]
    probabilities = outcomes = None
    if group_proba is None:
        attributes = [attribute.sorted() for attribute in as_attributes(groups)]
        rows.append(("groups", groups, len(attributes[0].codes)))
    else:
        probabilities, names = as_probabilities(group_proba, len(values))
        labels = probability_labels(names, probabilities.shape[1])
        attributes = [Grouping("group", np.zeros(0, np.uint32), labels, [0] * len(labels))]
        rows.append(("group_proba", group_proba, len(probabilities)))
    if outcome is not None:
        outcomes = as_numbers(outcome, "outcome")
        rows.append(("outcome", outcome, len(outcomes)))
    check_same_rows(*rows, ("sample_weight", sample_weight, len(values)))
    return Portfolio(
        values,
        weights,
        attributes,
        name_of(scores),
        probabilities,
        outcomes,
        imputed=group_proba is not None,
    )


def probability_labels(names: list[str] | None, count: int) -> list[Label]:
    if names is None:
        return list(range(count))
    return [*names] if len(names) > 1 else [f"not {names[0]}", names[0]]
