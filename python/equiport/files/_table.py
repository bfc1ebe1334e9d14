"""A table read from a file, which remembers how to write itself back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from equiport._atomic import check_writable, replacing
from equiport._inputs import FloatArray, Label, as_label
from equiport._inputs.columns import encode
from equiport.errors import InputError
from equiport.files._csv import Dialect, read_csv, write_csv
from equiport.files._names import find_column, simplified
from equiport.files._numerals import parse_numbers, typed_if_lossless

_PARQUET = (".parquet", ".pq")
_MISSING = ("na", "n/a", "#n/a", "nan", "null")
_TEXT = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class NamedNumbers:
    """Numbers that carry their column's name into messages and saved models."""

    name: str
    values: FloatArray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return np.asarray(self.values, dtype=dtype, copy=copy)


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def spelled(label: Label) -> str:
    """Write a label so that 1, 1.0 and "1", or True and "TRUE", come out alike."""
    return simplified(str(label)).removesuffix(".0").removesuffix(".")


@dataclass
class TableFile:
    table: pa.Table
    dialect: Dialect | None  # None for Parquet
    decimal: str | None
    seen_decimal: str | None = None

    def _column(self, name: str) -> pa.ChunkedArray:
        return self.table.column(find_column(name, self.table.column_names))

    def numbers(self, name: str) -> NamedNumbers:
        column = self._column(name)
        if _is_text(column):
            separator = (self.dialect or Dialect()).separator
            column, mark = parse_numbers(
                column.cast(pa.large_string()), name, self.decimal, separator
            )
            self.seen_decimal = self.seen_decimal or mark
        try:
            return NamedNumbers(name, np.asarray(column.cast(pa.float64(), safe=False)))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"column {name!r} holds {column.type}, not numbers") from error

    def labels(self, name: str, known: Sequence[Label] = ()) -> Any:
        """Return a group column, spelled as in `known` where it differs only in case or type."""
        column = self._column(name)
        if not known and not _is_text(column):
            return column
        codes, values, first_rows = encode(column, name)
        labels = [v.strip() or None if isinstance(v, str) else v for v in values]
        fitted = {spelled(label): label for label in known}
        unambiguous = len(fitted) == len(set(known))
        spellings: dict[str, Any] = {}
        for index, (label, row) in enumerate(zip(labels, first_rows, strict=True)):
            if label is None:
                continue
            spelling = spelled(as_label(label))
            if self.dialect and spelling in _MISSING and spelling not in fitted:
                raise InputError(
                    f"column {name!r} has {label!r} at index {row}, which reads as a missing value; "
                    "drop the row, or give such rows a group with another name"
                )
            if known:
                labels[index] = fitted.get(spelling, label) if unambiguous else label
            elif spellings.setdefault(spelling, label) != label:
                raise InputError(
                    f"column {name!r} has {spellings[spelling]!r} and, at index {row}, {label!r}; "
                    "spell each group one way"
                )
        return column if labels == values else np.array(labels, dtype=object)[codes]

    def check_new_column(self, name: str) -> None:
        if simplified(name) in map(simplified, self.table.column_names):
            raise InputError(f"there is already a column {name!r}; rename or remove it")

    def typed(self, name: str) -> Any:
        """Return a column, read as numbers or dates if its text is all that, and else as labels."""
        column = self._column(name)
        if self.dialect is None:
            return column
        text = pc.utf8_trim_whitespace(column)
        if 2 * pc.sum(pc.match_substring_regex(text, r"^\d+[-/.]\d+[-/.]\d+$")).as_py() > len(text):
            try:
                return text.cast(pa.date32())
            except pa.ArrowInvalid as error:
                raise InputError(
                    f"write the dates of column {name!r} as 2026-01-31 ({error})"
                ) from error
        if 2 * pc.sum(
            pc.match_substring_regex(text, r"^[+-]?[\d.,][\d., ]*([eE][+-]?\d+)?$")
        ).as_py() > len(text):
            return pa.chunked_array([self.numbers(name).values])
        return pa.chunked_array([pa.array(np.asarray(self.labels(name)))])

    def _as_text(self, values: pa.Array) -> pa.Array:
        # Spreadsheets that separate by semicolons do so because they write decimal commas.
        mark = self.seen_decimal or ("," if self.dialect and self.dialect.separator == ";" else ".")
        text = values.cast(pa.string())
        return pc.replace_substring(text, ".", mark) if pa.types.is_floating(values.type) else text

    def replace(self, name: str, old: Any, new: Any) -> None:
        """Put `new` in the cells of a column where it differs from `old`."""
        index = find_column(name, self.table.column_names)
        if self.dialect is not None:
            new = pc.if_else(pc.equal(old, new), self.table.column(index), self._as_text(new))
        self.table = self.table.set_column(index, self.table.field(index), new)

    def write(self, path: Path, added: Mapping[str, FloatArray]) -> None:
        """Write every row and column as it stands, and some more columns."""
        table, as_parquet = self.table, path.suffix.lower() in _PARQUET
        if as_parquet and self.dialect is not None:
            table = pa.table(list(map(typed_if_lossless, table.columns)), table.column_names)
        for name, values in added.items():
            table = table.append_column(
                name, pa.array(values) if as_parquet else self._as_text(pa.array(values))
            )
        with replacing(path) as temporary:
            if as_parquet:
                pq.write_table(table, temporary)
                return
            dialect = self.dialect or Dialect()
            if _text_suffix(path) == ".tsv":
                dialect = dialect._replace(separator="\t")
            compression = "gzip" if path.suffix.lower() == ".gz" else None
            try:
                write_csv(table, temporary, dialect, compression)
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
                raise InputError(
                    f"a column cannot be written as text ({error}); use Parquet"
                ) from error


def _text_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_output(path: Path, others: Sequence[Path], *, table: bool) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the `others`."""
    if table and path.suffix.lower() not in _PARQUET and _text_suffix(path) not in _TEXT:
        raise InputError(f"cannot tell what format to write to {path}; end it in .csv or .parquet")
    for other in others:
        if path.resolve() == other.resolve() or (
            path.exists() and other.exists() and path.samefile(other)
        ):
            raise InputError(f"writing {path} would overwrite {other}; choose another name")
    check_writable(path)


def read_table(
    path: Path,
    wanted: Sequence[str],
    *,
    encoding: str,
    decimal: str | None,
    only_wanted: bool = False,
) -> TableFile:
    """Read a Parquet file, or a CSV file whose header has the `wanted` columns."""
    if not path.is_file():
        raise InputError("there is no such file" if not path.exists() else "this is not a file")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError("workbooks cannot be read; save the sheet as CSV")
    if path.suffix.lower() not in _PARQUET:
        return TableFile(*read_csv(path, wanted, encoding), decimal)
    try:
        with pq.ParquetFile(path) as file:
            names = file.schema_arrow.names
            needed = {names[find_column(name, names)] for name in wanted}
            return TableFile(file.read(list(needed) if only_wanted else None), None, decimal)
    except pa.ArrowInvalid as error:
        raise InputError(f"the file cannot be read as Parquet: {error}") from error
