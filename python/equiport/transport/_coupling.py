"""The result of a transport problem."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from equiport._inputs import FloatArray


@dataclass(frozen=True, eq=False)
class Coupling:
    """An optimal plan.

    Attributes
    ----------
    cost
        The sum of plan times cost.
    potentials
        `(f, g)`, one value for each row and each column, with `f[i] + g[j] <= cost[i, j]` for all
        pairs up to rounding, and equality where mass moves.
    duality_gap
        The distance between `cost` and `a @ f + b @ g`, which no plan can cost less than.
    marginal_error
        The L1 error of the plan's row and column sums together, over the total mass.
    """

    cost: float
    potentials: tuple[FloatArray, FloatArray] = field(repr=False)
    duality_gap: float
    marginal_error: float
    _build_plan: Callable[[], Any] = field(repr=False)

    @cached_property
    def plan(self) -> Any:
        """The mass moved from each row to each column, as a `scipy.sparse.csr_array`."""
        return self._build_plan()
