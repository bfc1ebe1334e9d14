"""Scores with their groups and weights, checked against one another."""

from typing import Any, NamedTuple

from equiport import _core
from equiport._inputs import (
    Grouping,
    Label,
    as_attributes,
    as_sample,
    check_same_rows,
    intersect,
)


class GroupedScores(NamedTuple):
    """The score distribution of each group that has weight, in the order of the labels."""

    labels: list[Label]
    shares: list[float]
    distributions: _core.Distributions


class Portfolio:
    def __init__(self, scores: Any, groups: Any, sample_weight: Any) -> None:
        self.scores, self.weights = as_sample(scores, sample_weight, "scores", "sample_weight")
        self.attributes = [attribute.sorted() for attribute in as_attributes(groups)]
        self.arguments = (
            ("scores", scores, len(self.scores)),
            ("groups", groups, len(self.attributes[0].codes)),
            ("sample_weight", sample_weight, len(self.scores)),
        )
        check_same_rows(*self.arguments)

    def cells(self) -> Grouping:
        """Return the intersection of all the attributes."""
        several = len(self.attributes) > 1
        return intersect(self.attributes).sorted() if several else self.attributes[0]

    def pooled(self) -> _core.Distributions:
        return _core.Distributions(self.scores, self.weights)

    def split(self, grouping: Grouping) -> GroupedScores:
        labels = grouping.labels
        distributions = _core.Distributions(self.scores, self.weights, grouping.codes, len(labels))
        totals = {k: total for k, total in zip(labels, distributions.totals, strict=True) if total}
        whole = sum(totals.values())
        return GroupedScores(list(totals), [t / whole for t in totals.values()], distributions)
