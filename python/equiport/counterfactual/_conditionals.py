"""What an estimator provides: the law of a number, or the chances of classes, given parents.

Group 0 is the baseline. The last group is the one that moves, or the same one if the two are pooled.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from equiport._inputs import FloatArray
from equiport.counterfactual._design import Basis


class Observed(NamedTuple):
    """One group's rows, in scrambled order."""

    parents: FloatArray
    outcome: FloatArray
    weights: FloatArray

    def take(self, rows: Any) -> "Observed":
        return Observed(self.parents[:, rows], self.outcome[rows], self.weights[rows])


class Law(NamedTuple):
    """Each row's distribution. `cdf` also says how far a value lies beyond those fitted, and
    `quantile` carries that over, so that extreme values are never clamped."""

    cdf: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    quantile: Callable[[FloatArray, FloatArray], FloatArray]


class Continuous(Protocol):
    def law(self, parents: FloatArray, group: int) -> Law: ...


class Classifier(Protocol):
    def chances(self, parents: FloatArray, group: int) -> FloatArray: ...


class Estimator(NamedTuple):
    continuous: Callable[[Sequence[Observed], list[Basis]], Continuous]
    classifier: Callable[[Sequence[Observed], list[Basis], int], Classifier]


def pooled(groups: Sequence[Observed], limit: int | None = None) -> Observed:
    parts = zip(*(group.take(slice(limit)) for group in groups), strict=True)
    return Observed(*(np.concatenate(arrays, axis=-1) for arrays in parts))
