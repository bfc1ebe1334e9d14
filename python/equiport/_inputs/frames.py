"""Frames of any library: reading columns by type, and putting new values back in those types."""

import datetime
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from equiport._inputs.columns import encode
from equiport._inputs.groups import Label, as_label
from equiport._inputs.numbers import FloatArray, as_floats, as_row_weights
from equiport._inputs.rows import is_missing, is_pandas
from equiport.errors import InputError, InputTypeError

_MICROSECONDS_PER_DAY = 86_400e6


class Frame:
    def __init__(self, data: Any) -> None:
        import narwhals as nw

        self.native = data
        if is_pandas(data) and data.ndim == 2 and not data.columns.is_unique:
            raise InputError("data has two columns of the same name; rename or drop one")
        self._frame: Any = nw.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(self._frame, nw.DataFrame):
            raise InputTypeError(
                f"data must be a pandas, Polars or Arrow frame, not a {type(data).__name__}"
            )
        self._keys = {str(key): key for key in self._frame.columns}
        self.names = list(self._keys)
        self.rows = len(self._frame)

    def _series(self, name: str) -> Any:
        if name not in self._keys:
            raise InputError(f"data has no column {name!r}; it has {self.names}")
        return self._frame.get_column(self._keys[name])

    def weights(self, sample_weight: Any) -> FloatArray:
        """Return a weight for each row, of which there must be at least one."""
        if self.rows == 0:
            raise InputError("data is empty; at least one row is needed")
        return as_row_weights(sample_weight, "sample_weight", ("data", self.native, self.rows))

    def column(self, name: str) -> Any:
        return self._series(name).to_native()

    def holds(self, name: str) -> str:
        """Return "numbers", "times", "labels" or "collections"."""
        import narwhals as nw

        series = self._series(name)
        first = series.item(0) if series.dtype == nw.Object and self.rows else None
        if series.dtype in (nw.Date, nw.Datetime) or isinstance(first, datetime.date):
            return "times"
        if series.dtype.is_nested() or isinstance(first, list | dict | set | np.ndarray):
            return "collections"
        if isinstance(first, Number) and not isinstance(first, bool):
            has_text = any(isinstance(value, str) for value in series.to_list())
            return "labels" if has_text else "numbers"
        return "numbers" if series.dtype.is_numeric() else "labels"

    def level_order(self, name: str) -> list[Label] | None:
        """Return the levels of a column whose type gives them an order."""
        import narwhals as nw

        series = self._series(name)
        if series.dtype == nw.Boolean:
            return [False, True]
        if series.dtype == nw.Enum:
            return [as_label(level) for level in series.dtype.categories]
        if series.dtype == nw.Categorical and nw.is_ordered_categorical(series):
            return [as_label(level) for level in series.cat.get_categories().to_list()]
        return None

    def numbers(self, name: str) -> FloatArray:
        """Return numbers, or times in microseconds, with missing ones as NaN."""
        import narwhals as nw

        series = self._series(name)
        if self.holds(name) != "times":
            native = series.cast(nw.Float64) if series.dtype == nw.Decimal else series
            return as_floats(native.to_native(), f"data (column {name!r})")
        if series.dtype == nw.Object:
            import pandas as pd

            series = nw.from_native(pd.to_datetime(series.to_native()), series_only=True)
        return as_floats(series.dt.timestamp("us").to_native(), name)

    def labels(self, name: str) -> tuple[Any, list[Label | None]]:
        """Return each row's code, and each code's label or None."""
        codes, values, _ = encode(self.column(name), f"data (column {name!r})")
        return codes, [None if is_missing(value) else as_label(value) for value in values]

    def replaced(self, columns: Mapping[str, tuple[FloatArray, Sequence[Label] | None]]) -> Any:
        """Return a frame with new columns, each as numbers, or as codes into its labels."""
        import narwhals as nw

        built = {name: self._build(name, *column) for name, column in columns.items()}
        if not is_pandas(self.native):
            series = [nw.from_native(s, series_only=True).alias(name) for name, s in built.items()]
            return self._frame.with_columns(series).to_native()
        result = self.native.copy()
        for name, column in built.items():
            result[self._keys[name]] = column
        return result

    def with_floats(self, columns: Mapping[str, FloatArray]) -> Any:
        """Return a frame with some columns replaced by floats, whatever their type was."""
        import narwhals as nw

        backend = self._frame.implementation
        series = [
            nw.new_series(self._keys[name], values, backend=backend)
            for name, values in columns.items()
        ]
        return self._frame.with_columns(series).to_native()

    def _build(self, name: str, values: FloatArray, labels: Sequence[Label] | None) -> Any:
        import narwhals as nw

        series, old = self._series(name), self.column(name)
        if labels is not None:
            return _from_codes(old, values.astype(np.int64), list(labels), name)
        if self.holds(name) == "times":
            return _shifted(old, np.round(values - self.numbers(name)))
        if series.dtype.is_integer():
            limits = np.iinfo(str(series.dtype).lower().replace("128", "64"))
            values = np.round(values)
            if len(values) and (values.min() < limits.min or values.max() > limits.max):
                raise InputError(
                    f"new values of column {name!r} do not fit in {series.dtype}; widen it"
                )
        if is_pandas(old):
            return type(old)(values, index=old.index).astype(old.dtype)
        return (
            nw.new_series(name, values, backend=series.implementation)
            .cast(series.dtype)
            .to_native()
        )


def _from_codes(old: Any, codes: Any, labels: list[Any], name: str) -> Any:
    if is_pandas(old):
        import pandas as pd

        if not isinstance(old.dtype, pd.CategoricalDtype):
            return pd.Series(
                pd.array(labels, dtype=old.dtype).take(codes), index=old.index, dtype=old.dtype
            )
        categories = list(old.cat.categories)
        known = {as_label(category) for category in categories}
        extra = [labels[code] for code in np.unique(codes) if labels[code] not in known]
        positions = {as_label(category): k for k, category in enumerate(categories + extra)}
        table = np.array([positions.get(label, -1) for label in labels])
        dtype = pd.CategoricalDtype(categories + extra, old.cat.ordered) if extra else old.dtype
        return pd.Series(pd.Categorical.from_codes(table[codes], dtype=dtype), index=old.index)
    if hasattr(old, "gather"):
        column = type(old)(labels, dtype=old.dtype, strict=False).gather(codes)
        if column.null_count():
            raise InputError(
                f"the type of column {name!r} lacks some of the levels {labels}; add them"
            )
        return column
    import pyarrow as pa

    if not pa.types.is_dictionary(old.type):
        return pa.chunked_array([pa.array(labels).take(codes).cast(old.type)])
    indices, values = pa.array(codes, old.type.index_type), pa.array(labels, old.type.value_type)
    return pa.chunked_array(
        [pa.DictionaryArray.from_arrays(indices, values, ordered=old.type.ordered)]
    )


def _shifted(old: Any, microseconds: FloatArray) -> Any:
    """Add to times rather than rebuild them, which keeps their zone and their last digits."""
    shift = microseconds.astype("timedelta64[us]")
    if is_pandas(old):
        if old.dtype == object:
            return old + shift.astype(object)
        return (old + shift).astype(old.dtype)
    if hasattr(old, "gather"):
        return (old + type(old)(shift)).cast(old.dtype)
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_date(old.type):
        days = pa.array(np.round(microseconds / _MICROSECONDS_PER_DAY).astype(np.int32))
        return pc.add(old.cast(pa.date32()).cast(pa.int32()), days).cast(pa.date32()).cast(old.type)
    return pc.add(old, pa.array(shift)).cast(old.type, safe=False)
