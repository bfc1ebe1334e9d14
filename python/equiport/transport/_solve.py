"""Discrete transport between masses, on a cost matrix or on points."""

import math
from functools import partial
from typing import Any

import numpy as np

from equiport import _core
from equiport._inputs import as_choice
from equiport._inputs.matrices import as_costs, as_point_pair
from equiport._inputs.rows import is_pandas
from equiport._memory import require_memory
from equiport.errors import InfeasibleError, InputError, TooLargeError
from equiport.transport._coupling import Coupling
from equiport.transport._problem import as_masses, explain_infeasible

METRICS = ("sqeuclidean", "euclidean", "cityblock")

_MAX_MEMBERS = 50_000_000
_BYTES_PER_MEMBER = 1500
_BYTES_PER_MEMBER_ON_A_LINE = 150
_BYTES_PER_COORDINATE = 48


def _require_room(members: int, needed: int) -> None:
    if members > _MAX_MEMBERS:
        raise TooLargeError(
            f"there are {members:,} rows and columns together, and the limit is {_MAX_MEMBERS:,}; "
            "solve on a sample"
        )
    require_memory(needed, f"transport among {members:,} rows and columns", "solve on a sample")


def _sparse_plan(parts: Any, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    return csr_array(parts, shape=shape)


def _exact_coupling(solved: Any) -> Coupling:
    parts, (f, g), (cost, gap, marginal_error) = solved
    if not math.isfinite(cost + gap):
        raise InputError("the total cost overflows; rescale the costs or the masses")
    return Coupling(
        cost, (f, g), gap, marginal_error, partial(_sparse_plan, parts, (len(f), len(g)))
    )


def solve(cost: Any, a: Any = None, b: Any = None) -> Coupling:
    """Minimise `sum(plan * cost)` over plans whose rows sum to `a` and columns to `b`.

    Parameters
    ----------
    cost
        A matrix, in which `inf` forbids a pair. In a `scipy.sparse` one, so does an absent entry;
        a stored zero is a pair that costs nothing.
    a, b
        Masses with equal totals; by default uniform with total 1.
    """
    matrix = as_costs(cost)
    height, width = matrix.shape
    dense = isinstance(matrix, np.ndarray)
    working = matrix.nbytes // 12 if dense else 48 * matrix.nnz
    _require_room(height + width, (height + width) * _BYTES_PER_MEMBER + working)
    transposed = cost.head(0).T if is_pandas(cost) else matrix
    masses = as_masses(a, b, ("cost", cost, height), ("the transposed cost", transposed, width))
    try:
        if dense:
            return _exact_coupling(_core.solve_dense(matrix, *masses))
        starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return _exact_coupling(_core.solve_sparse(starts, columns, matrix.data, *masses))
    except InfeasibleError as error:
        raise explain_infeasible(error, masses) from None


def solve_points(
    x: Any, y: Any, a: Any = None, b: Any = None, *, metric: str = "sqeuclidean"
) -> Coupling:
    """Solve transport between two sets of points, in memory linear in their number.

    Parameters
    ----------
    x, y
        One row for each point. The columns of two frames are matched by name.
    a, b
        Masses with equal totals; by default uniform with total 1.
    metric
        The cost of a pair: "sqeuclidean", "euclidean" or "cityblock".
    """
    as_choice(metric, "metric", METRICS)
    (source, _), (target, _) = as_point_pair(x, y, ("x", "y"))
    members, dims = len(source) + len(target), source.shape[1]
    each = _BYTES_PER_MEMBER_ON_A_LINE if dims == 1 else _BYTES_PER_MEMBER
    _require_room(members, members * (each + dims * _BYTES_PER_COORDINATE))
    masses = as_masses(a, b, ("x", x, len(source)), ("y", y, len(target)))
    return _exact_coupling(_core.solve_points(source, target, *masses, metric))
