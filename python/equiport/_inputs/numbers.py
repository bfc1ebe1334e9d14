"""Numeric columns and weights, as contiguous float64 that may share the user's memory."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiport import _core
from equiport._inputs.rows import check_same_rows, describe, is_missing, name_of
from equiport._memory import require_memory
from equiport.errors import InputError, InputTypeError

# Always float64, but NumPy's stubs infer other types for results such as a weighted bincount.
FloatArray = NDArray[Any]

# Squares of differences stay finite up to here.
MAX_MAGNITUDE = 1e150


def locate(flat_index: int, shape: tuple[int, ...]) -> str:
    if len(shape) == 2:
        return f"row {flat_index // shape[1]}, column {flat_index % shape[1]}"
    return f"index {flat_index}"


def as_floats(values: Any, name: str) -> FloatArray:
    """Convert numbers of any shape, with missing ones as NaN."""
    if type(values) is np.ndarray:
        array = values
    elif hasattr(values, "mask") and isinstance(values, np.ndarray):
        return np.where(np.ma.getmaskarray(values), np.nan, as_floats(np.asarray(values), name))
    else:
        # A Series converts itself several times as quickly as NumPy finds out how.
        is_series = type(values).__name__ == "Series" and hasattr(values, "to_numpy")
        try:
            array = values.to_numpy() if is_series else np.asarray(values)
        except ValueError as error:
            raise InputError(f"{name} has rows of different lengths") from error
    if array.dtype.kind not in "fiub":
        objects = np.asarray(values, dtype=object) if isinstance(values, list | tuple) else array
        array = _from_objects(objects, describe(name, name_of(values)))
    if array.dtype != np.float64 or not array.flags.c_contiguous:
        require_memory(8 * array.size, f"a float64 copy of {name}", "pass fewer rows")
    array = np.ascontiguousarray(array, dtype=np.float64)
    return array if array.flags.aligned else array.copy()


def realigned(state: Any) -> Any:
    """Copy the arrays within unpickled state that lie at odd addresses, as network buffers can."""
    if isinstance(state, np.ndarray):
        return state if state.flags.aligned else state.copy()
    if isinstance(state, dict):
        return {key: realigned(item) for key, item in state.items()}
    return [realigned(item) for item in state] if type(state) is list else state


def _from_objects(array: NDArray[Any], name: str) -> FloatArray:
    if array.dtype.kind in "mM":
        raise InputTypeError(f"{name} must hold numbers, not {array.dtype}; convert it first")
    items = array.ravel().tolist()
    strange = {
        kind for kind in set(map(type, items)) if not issubclass(kind, Real | Decimal | np.bool_)
    }
    for index, item in enumerate(items if strange else ()):
        if type(item) not in strange:
            continue
        if np.ndim(item) > 0 or not is_missing(item):
            raise InputTypeError(
                f"{name} must hold numbers, but has {item!r:.60} at {locate(index, array.shape)}; "
                "convert it first"
            )
        items[index] = np.nan
    try:
        return np.array(items, dtype=np.float64).reshape(array.shape)
    except OverflowError as error:
        raise InputError(f"{name} holds a number beyond {MAX_MAGNITUDE:g}; rescale it") from error


def checked_bounds(array: FloatArray, name: str, original: object) -> tuple[float, float]:
    """Return the least and greatest value, having checked that all are finite."""
    flat = array.reshape(-1)
    low, high = _core.bounds(flat)
    if not (low >= -MAX_MAGNITUDE and high <= MAX_MAGNITUDE):
        index = int(np.argmin(np.abs(flat) <= MAX_MAGNITUDE))
        name, place = describe(name, name_of(original)), locate(index, array.shape)
        if np.isnan(flat[index]):
            raise InputError(
                f"{name} holds NaN (a missing value) at {place}; fill it in or drop the row"
            )
        raise InputError(
            f"{name} holds {flat[index]:g} at {place}; "
            f"values must be finite and at most {MAX_MAGNITUDE:g} in size"
        )
    return low, high


def _as_column(values: Any, name: str) -> FloatArray:
    array = as_floats(values, name)
    if array.ndim == 1:
        return array
    if array.ndim == 2 and array.shape[1] == 1:
        return array.reshape(-1)
    raise InputError(f"{name} must be one column of numbers, but has shape {array.shape}")


def as_numbers(values: Any, name: str) -> FloatArray:
    """Convert one column of finite numbers."""
    array = _as_column(values, name)
    checked_bounds(array, name, values)
    return array


def as_weights(weights: Any, name: str) -> FloatArray:
    """Convert one column of weights: none negative, and not all zero."""
    array = _as_column(weights, name)
    low, high = checked_bounds(array, name, weights)
    if low < 0:
        index = int(np.argmax(array < 0))
        raise InputError(
            f"{describe(name, name_of(weights))} has a negative weight at index {index} "
            f"({array[index]:g}); weights must be zero or more"
        )
    if high == 0:
        raise InputError(
            f"{describe(name, name_of(weights))} is zero in every row; give some row a weight"
        )
    return array


def as_row_weights(weights: Any, name: str, rows: tuple[str, Any, int]) -> FloatArray:
    """Return one weight for each of `rows`, given as for `check_same_rows`; ones by default."""
    if weights is None:
        return np.ones(rows[2])
    masses = as_weights(weights, name)
    check_same_rows(rows, (name, weights, len(masses)))
    return masses


def as_sample(
    values: Any, weights: Any, name: str, weight_name: str
) -> tuple[FloatArray, FloatArray | None]:
    """Convert a column that must not be empty, and its optional weights."""
    numbers = as_numbers(values, name)
    if len(numbers) == 0:
        raise InputError(f"{name} is empty; at least one row is needed")
    if weights is None:
        return numbers, None
    return numbers, as_row_weights(weights, weight_name, (name, values, len(numbers)))
