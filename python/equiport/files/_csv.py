"""Delimited text, read as text so that every cell can be written back as it was."""

import csv
import functools
import io
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from equiport.errors import InputError
from equiport.files._names import find_column, simplified

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_MAX_HEADER_CHARACTERS = 1 << 20
_WRITTEN_ROWS = 1 << 16


class Dialect(NamedTuple):
    separator: str = ","
    encoding: str = "utf-8"
    byte_order_mark: bool = False
    newline: str = "\n"


def _find_header(lines: Sequence[str], wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the index, separator and cells of the first line that names the wanted columns."""
    sought = set(map(simplified, wanted))
    candidates = [
        (index, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        for index, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    header = max(
        candidates,
        key=lambda line: (
            found := len(sought.intersection(map(simplified, line[2]))),
            # With no name found, the fullest line is the best guess for the error message.
            0 if found else sum(map(bool, line[2])),
        ),
    )
    for name in wanted:
        find_column(name, header[2])
    return header


def read_csv(path: Path, wanted: Sequence[str], encoding: str) -> tuple[pa.Table, Dialect]:
    """Read the rows below the header, leaving out empty ones."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
            next_line = functools.partial(text.readline, _MAX_HEADER_CHARACTERS)
            lines = list(itertools.islice(iter(next_line, ""), _HEADER_WITHIN_LINES))
        if not "".join(lines).strip():
            raise InputError("the file is empty")
        marked = lines[0].startswith("\ufeff")
        lines[0] = lines[0].removeprefix("\ufeff")
        index, separator, names = _find_header(lines, wanted)
        newline = "\r\n" if lines[index].endswith("\r\n") else "\n"
        dialect = Dialect(separator, encoding, marked, newline)
        if not "".join(lines[index + 1 :]).strip() and len(lines) < _HEADER_WITHIN_LINES:
            raise InputError("there are no rows below the header")
        return _read_rows(path, dialect, names, skip=index + 1), dialect
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(
                f"the file is not {encoding} text; give its encoding, such as --encoding cp1252 "
                "(Excel on Windows) or --encoding utf-16"
            ) from error
        raise InputError(f"the file cannot be read as CSV: {error}") from error
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a known text encoding") from error
    except csv.Error as error:
        raise InputError(f"the file cannot be read as CSV: {error}") from error


def _read_rows(path: Path, dialect: Dialect, names: list[str], skip: int) -> pa.Table:
    ragged = []

    def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
        if not row.text.replace(dialect.separator, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = arrow_csv.read_csv(
            path,
            arrow_csv.ReadOptions(skip_rows=skip, column_names=names, encoding=dialect.encoding),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator,
                newlines_in_values=True,
                invalid_row_handler=on_ragged_row,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise InputError(
            f"the row {ragged[0].text!r:.200} has {ragged[0].actual_columns} cells, but the header "
            f"has {len(names)}; mend or remove the row, or quote cells that hold "
            f"{dialect.separator!r}"
        ) from None
    empty = None
    for column in table.columns:
        blank = pc.equal(pc.utf8_trim_whitespace(column), "")
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return table
    return table.filter(pc.invert(empty))


def write_csv(table: pa.Table, path: Path, dialect: Dialect, compression: str | None) -> None:
    with io.TextIOWrapper(
        pa.output_stream(path, compression), dialect.encoding, newline=""
    ) as text:
        text.write("\ufeff" * dialect.byte_order_mark)
        header = csv.writer(text, delimiter=dialect.separator, lineterminator=dialect.newline)
        header.writerow(table.column_names)
        for batch in table.to_batches(_WRITTEN_ROWS):
            cells = [_quoted(column.cast(pa.string()), dialect) for column in batch.columns]
            rows = pc.binary_join_element_wise(*cells, dialect.separator, null_handling="replace")
            joined = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), dialect.newline)
            text.write(joined[0].as_py() + dialect.newline * bool(len(rows)))


def _quoted(cells: pa.Array, dialect: Dialect) -> pa.Array:
    """Quote only the cells that need it; Arrow's own writer quotes all text, and so all numbers read."""
    needs_quotes = pc.match_substring_regex(cells, f'["\r\n{dialect.separator}]')
    if not pc.any(needs_quotes).as_py():
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, cells)
