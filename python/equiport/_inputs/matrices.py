"""Points and cost matrices, as row-major float64."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from equiport import _core
from equiport._inputs.columns import pick_columns, split_columns
from equiport._inputs.numbers import MAX_MAGNITUDE, FloatArray, as_floats, checked_bounds, locate
from equiport._inputs.rows import check_same_rows, describe
from equiport.errors import InputError


class PointSet(NamedTuple):
    values: FloatArray
    names: list[str] | None


def as_points(points: Any, name: str, wanted: Sequence[str] | None = None) -> PointSet:
    """Convert rows of finite coordinates; a single column is points on a line.

    From named columns, pick the `wanted` ones in that order.
    """
    plain = isinstance(points, np.ndarray | list | tuple)
    columns = None if plain else split_columns(points, name)
    if not columns:
        array = as_floats(points, name)
        array = array.reshape(-1, 1) if array.ndim == 1 else array
        if array.ndim != 2 or array.shape[1] == 0:
            raise InputError(f"{name} must be rows of coordinates, but has shape {array.shape}")
        checked_bounds(array, name, points)
        return PointSet(array, None)
    picked = pick_columns(columns, wanted, name)
    arrays = [as_floats(column, describe(name, key)) for key, column in picked.items()]
    if isinstance(points, dict):
        check_same_rows(
            *((describe(name, k), picked[k], len(a)) for k, a in zip(picked, arrays, strict=True))
        )
    if any(array.ndim != 1 for array in arrays):
        raise InputError(f"{name} must have one number in each cell")
    values = _core.interleaved(arrays)
    low, high = _core.bounds(values)
    if not low >= -MAX_MAGNITUDE or not high <= MAX_MAGNITUDE:
        for key, array in zip(picked, arrays, strict=True):
            checked_bounds(array, describe(name, key), None)
    return PointSet(values.reshape(-1, len(arrays)), list(picked))


def as_point_pair(first: Any, second: Any, names: tuple[str, str]) -> tuple[PointSet, PointSet]:
    """Convert two sets of points in one space. Two frames' columns are matched by name."""
    source, target = as_points(first, names[0]), as_points(second, names[1])
    widths = source.values.shape[1], target.values.shape[1]
    for name, points in zip(names, (source, target), strict=True):
        if len(points.values) == 0:
            raise InputError(f"{name} is empty; at least one row is needed")
    if widths[0] != widths[1]:
        raise InputError(
            f"{names[0]} has {widths[0]} column(s) but {names[1]} has {widths[1]}; "
            "pass the same features for both"
        )
    if source.names and target.names and source.names != target.names:
        target = as_points(second, names[1], source.names)
    return source, target


def is_sparse(matrix: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(matrix))


def as_matrix(matrix: Any, name: str) -> FloatArray:
    """Convert a matrix without looking at its values."""
    array = as_floats(matrix, name)
    if array.ndim != 2:
        raise InputError(f"{name} must be a matrix, but has shape {array.shape}")
    return array


def bad_cost(values: FloatArray, sign: float = 1, stored_in: Any = None) -> InputError:
    """Name the first NaN or unbounded gain. `stored_in` is the sparse matrix that holds `values`."""
    flat = values.reshape(-1)
    index = int(np.argmin(flat >= _core.LOWEST_COST if sign > 0 else flat <= -_core.LOWEST_COST))
    place = locate(index, values.shape)
    if stored_in is not None:
        row = np.searchsorted(stored_in.indptr, index, side="right") - 1
        place = f"row {row}, column {stored_in.indices[index]}"
    found = "NaN" if np.isnan(flat[index]) else f"{flat[index]:g}, an unbounded gain,"
    return InputError(f"cost holds {found} at {place}; use {sign * np.inf} to forbid a pair")


def as_costs(cost: Any) -> Any:
    """Convert a dense matrix, or a SciPy sparse one to sorted compressed rows."""
    if not is_sparse(cost):
        matrix = as_matrix(cost, "cost")
        values, stored_in = matrix, None
    else:
        from scipy.sparse import csr_array

        if cost.ndim != 2:
            raise InputError(f"cost must be a matrix, but has shape {cost.shape}")
        stored_in = csr_array(cost, copy=True)
        stored_in.sum_duplicates()
        values = stored_in.data = as_floats(stored_in.data, "cost")
    if not _core.costs_are_valid(values.reshape(-1)):
        raise bad_cost(values, stored_in=stored_in)
    return values if stored_in is None else stored_in
