"""A column of any type from any library, as codes into its distinct values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from equiport import _core
from equiport._inputs.rows import is_pandas
from equiport.errors import InputError, InputTypeError

Codes = NDArray[np.uint32]

# Up to this many rows, going through a Python list is the quickest way.
_FEW_ROWS = 512


class Encoded(NamedTuple):
    """Codes in order of first appearance, with each one's value and first row."""

    codes: Codes
    values: list[Any]
    first_rows: list[int]


def split_columns(table: Any, name: str) -> list[tuple[str | None, Any]] | None:
    """Return the names and columns of a frame, dict or 2-D array, or None for a single column."""
    if isinstance(table, dict):
        return [(str(key), column) for key, column in table.items()]
    if isinstance(table, list | tuple):
        if not table or not isinstance(table[0], list | tuple | np.ndarray):
            return None
        if any(not hasattr(row, "__len__") or len(row) != len(table[0]) for row in table):
            raise InputError(f"{name} has rows of different lengths")
        return [(None, column) for column in zip(*table, strict=True)]
    if isinstance(table, np.ndarray):
        if table.ndim > 2:
            raise InputError(f"{name} must be one column or several, but has shape {table.shape}")
        return [(None, column) for column in table.T] if table.ndim == 2 else None
    if not hasattr(type(table), "columns"):
        return None
    if is_pandas(table):
        if table.shape[1] == 1 and len(table) <= _FEW_ROWS:
            # Making a Series takes longer than pricing a quote.
            return [(str(table.columns[0]), table.to_numpy()[:, 0])]
        if all(dtype == np.float64 for dtype in table.dtypes.tolist()):
            return list(zip(map(str, table.columns.tolist()), table.to_numpy().T, strict=True))
        return [(str(key), column) for key, column in table.items()]
    if _library(table) == "polars" and hasattr(table, "get_columns"):
        return list(zip(table.columns, table.get_columns(), strict=True))
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        raise InputTypeError(f"{name} must be in memory, not a {type(table).__name__}; collect it")
    return [(column.name, column.to_native()) for column in frame.iter_columns()]


def pick_columns(
    columns: Sequence[tuple[Any, Any]], wanted: Sequence[str] | None, name: str
) -> dict[str, Any]:
    """Return the `wanted` ones of some named columns, in that order, or else all of them."""
    by_name = dict(columns)
    if len(by_name) < len(columns):
        raise InputError(f"{name} has two columns of the same name; rename or drop one")
    if absent := [key for key in wanted or () if key not in by_name]:
        raise InputError(
            f"{name} has no column {absent[0]!r}; it needs {list(wanted or ())}, "
            f"and has {list(by_name)}"
        )
    return {key: by_name[key] for key in wanted or by_name}


def encode(column: Any, name: str) -> Encoded:
    if isinstance(column, np.ndarray):
        return _encode_array(column, name)
    if isinstance(column, list | tuple | range):
        return _encode_array(np.fromiter(column, dtype=object, count=len(column)), name)
    if isinstance(column, str | bytes) or not hasattr(column, "__iter__"):
        return encode([column], name)
    if not hasattr(column, "__array__"):
        raise InputTypeError(f"{name} must be a column of labels, not a {type(column).__name__}")
    if len(column) <= _FEW_ROWS:
        for to_list in ("to_pylist", "tolist", "to_list"):
            if hasattr(column, to_list):
                return encode(getattr(column, to_list)(), name)
    return _encode_series(column, name)


def _encode_array(array: NDArray[Any], name: str) -> Encoded:
    if hasattr(array, "mask"):
        return encode(array.tolist(), name)
    if array.dtype.kind in "OT":
        array = np.ascontiguousarray(array, dtype=object)
        try:
            codes, first_rows = _core.encode_objects(array)
        except TypeError as error:
            raise InputTypeError(f"{name} must hold labels such as text: {error}") from error
    else:
        array = np.ascontiguousarray(array)
        codes, first_rows = _core.encode_bytes(array.view(np.uint8), array.itemsize)
    return Encoded(codes, [array[row] for row in first_rows], first_rows)


def _encode_series(column: Any, name: str) -> Encoded:
    """Encode text and categories from their own buffers, without making an object for each row."""
    column = _as_native_series(column)
    if is_pandas(column) and column.dtype.name == "category":
        categories = column.array
        codes, places, first_rows = _encode_array(categories.codes, name)
        levels = [*categories.categories.tolist(), None]  # a missing value has the code -1
        return Encoded(codes, [levels[place] for place in places], first_rows)
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind in "biufO":
        return _encode_array(np.asarray(column), name)
    # Asking narwhals for the type takes longer than encoding a small column.
    if str(dtype) in ("str", "string", "String") and (
        is_pandas(column) or _library(column) == "polars"
    ):
        return Encoded(*_core.encode_arrow_text(_arrow_stream(column)))
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return _encode_array(np.asarray(column), name)
    if series.dtype == nw.String:
        return Encoded(*_core.encode_arrow_text(_arrow_stream(series.to_native())))
    if series.dtype in (nw.Categorical, nw.Enum):
        codes, _, first_rows = _encode_array(_category_codes(series.to_native()), name)
    else:
        codes, _, first_rows = _encode_array(series.to_numpy(), name)
    return Encoded(codes, series[first_rows].to_list(), first_rows)


def _library(column: object) -> str:
    return type(column).__module__.partition(".")[0]


def _as_native_series(column: Any) -> Any:
    """Wrap the bare arrays and indexes of pandas and Arrow, which narwhals does not take."""
    if _library(column) == "pandas" and not is_pandas(column):
        import pandas as pd

        return pd.Series(column, copy=False)
    if _library(column) == "pyarrow":
        import pyarrow as pa

        chunked = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
        if chunked.type == pa.string_view():  # Arrow cannot pick rows from views
            return chunked.cast(pa.large_string())
        return chunked.unify_dictionaries() if chunked.num_chunks > 1 else chunked
    return column


def _arrow_stream(text: Any) -> object:
    if _library(text) == "polars":
        return text.to_frame().__arrow_c_stream__()
    import pyarrow as pa

    values = text.array.__arrow_array__() if is_pandas(text) else text
    return pa.Table.from_arrays([values], ["text"]).__arrow_c_stream__()


def _category_codes(categories: Any) -> NDArray[Any]:
    if _library(categories) == "polars":
        return np.asarray(categories.to_physical())
    import pyarrow as pa

    chunks = pa.table({"codes": categories})["codes"].unify_dictionaries().chunks
    return np.asarray(pa.chunked_array([chunk.indices for chunk in chunks]))
