"""The cells of some rows of a file, as numbers and labels."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from equiport._inputs import FloatArray, Label, as_label
from equiport._inputs.columns import encode
from equiport.errors import InputError
from equiport.files._names import find_column, simplified
from equiport.files._numerals import as_text, parse_numbers
from equiport.files._source import is_blank

_MISSING = ("na", "n/a", "#n/a", "nan", "null")


class Notation(NamedTuple):
    """How a file writes its values. `separator` is None unless it is delimited text."""

    separator: str | None
    typed_by_people: bool
    decimal: str | None

    def mark(self, seen: dict[str, str]) -> str:
        """Return the decimal mark for new numbers, given those that columns have shown."""
        if self.separator is None:
            return "."
        # Spreadsheets that separate by semicolons do so because they write decimal commas.
        return next(iter(seen.values()), "," if self.separator == ";" else ".")


@dataclass(frozen=True)
class NamedNumbers:
    """Numbers that carry their column's name into messages and saved models."""

    name: str
    values: FloatArray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return np.asarray(self.values, dtype=dtype, copy=copy)


def _is_text(column: pa.ChunkedArray) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def _tidied(label: str) -> str:
    """Drop padding, and write accented letters one way."""
    return unicodedata.normalize("NFC", label.rstrip("\0").strip())


def spelled(label: Label) -> str:
    """Write a label so that 1, 1.0 and "1", or True and "TRUE", come out alike."""
    return simplified(str(label)).removesuffix(".0").removesuffix(".")


def check_spellings(labels: Iterable[Any], name: str, rows: Sequence[int] | None = None) -> None:
    """Refuse two spellings of one group. `rows` are where the labels first stand."""
    spellings: dict[str, Any] = {}
    for index, label in enumerate(labels):
        if (
            isinstance(label, str)
            and (first := spellings.setdefault(spelled(label), label)) != label
        ):
            place = "" if rows is None else f", at index {rows[index]},"
            raise InputError(
                f"column {name!r} has {first!r} and{place} {label!r}; spell each group one way"
            )


class Cells:
    """`marks` holds the decimal marks that columns have shown, here or in earlier rows."""

    def __init__(
        self, table: pa.Table, notation: Notation, marks: dict[str, str] | None = None
    ) -> None:
        self.table, self.marks, self._notation = table, dict(marks or {}), notation

    @property
    def mark(self) -> str:
        return self._notation.mark(self.marks)

    def select(self, names: Sequence[str]) -> pa.Table:
        return self.table.select(
            sorted({find_column(name, self.table.column_names) for name in names})
        )

    def _column(self, name: str) -> pa.ChunkedArray:
        return self.table.column(find_column(name, self.table.column_names))

    def numbers(self, name: str) -> NamedNumbers:
        column = self._column(name)
        if _is_text(column):
            decimal = self._notation.decimal or self.marks.get(name)
            text = pc.fill_null(column.cast(pa.large_string()), "")
            column, mark = parse_numbers(text, name, decimal, self._notation.separator or ",")
            if mark is not None:
                self.marks[name] = mark
        try:
            return NamedNumbers(name, np.asarray(column.cast(pa.float64(), safe=False)))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(f"column {name!r} holds {column.type}, not numbers") from error

    def ids(self, name: str) -> Any:
        column = self._column(name)
        return (
            pc.if_else(is_blank(column), None, pc.utf8_trim_whitespace(column))
            if _is_text(column)
            else column
        )

    def labels(self, name: str, known: Sequence[Label] = ()) -> Any:
        """Return a group column, spelled as in `known` where it differs only in case or type."""
        column = self._column(name)
        if not known and not _is_text(column):
            return column
        codes, values, first_rows = encode(column, name)
        labels = [_tidied(v) or None if isinstance(v, str) else v for v in values]
        fitted = {spelled(label): label for label in known}
        unambiguous = len(fitted) == len(set(known))
        for index, (label, row) in enumerate(zip(labels, first_rows, strict=True)):
            if label is None:
                continue
            spelling = spelled(as_label(label))
            if self._notation.typed_by_people and spelling in _MISSING and spelling not in fitted:
                raise InputError(
                    f"column {name!r} has {label!r} at index {row}, which reads as a missing value; "
                    "drop the row, or give such rows a group with another name"
                )
            if unambiguous:
                labels[index] = fitted.get(spelling, label)
        if not known:
            check_spellings(labels, name, first_rows)
        if not labels or None in labels or len(set(map(type, labels))) > 1:
            return np.array(labels, dtype=object)[codes]
        return pa.DictionaryArray.from_arrays(codes.view(np.int32), pa.array(labels))

    def typed(self, name: str) -> Any:
        """Return a column, read as numbers or dates if its text is all that, and else as labels."""
        column = self._column(name)
        if not self._notation.typed_by_people or not _is_text(column):
            return column
        text = pc.utf8_trim_whitespace(column)

        def mostly(pattern: str) -> bool:
            return 2 * (pc.sum(pc.match_substring_regex(text, pattern)).as_py() or 0) > len(text)

        if mostly(r"^\d+[-/.]\d+[-/.]\d+$"):
            try:
                return text.cast(pa.date32())
            except pa.ArrowInvalid as error:
                raise InputError(
                    f"write the dates of column {name!r} as 2026-01-31 ({error})"
                ) from error
        if mostly(r"^[+-]?[\d.,][\d., ]*([eE][+-]?\d+)?$"):
            return pa.chunked_array([self.numbers(name).values])
        return pa.chunked_array([pa.array(np.asarray(self.labels(name)))])

    def replace(self, name: str, old: Any, new: Any) -> None:
        """Put `new` in the cells of a column where it differs from `old`."""
        index = find_column(name, self.table.column_names)
        if self._notation.typed_by_people and _is_text(column := self.table.column(index)):
            new = pc.if_else(pc.equal(old, new), column, as_text(new, self.mark))
        self.table = self.table.set_column(index, self.table.field(index), new)
