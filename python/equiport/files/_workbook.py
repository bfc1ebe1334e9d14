"""Spreadsheet workbooks, which are read whole."""

import datetime
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from equiport.errors import InputError, TooLargeError
from equiport.files._names import HEADER_WITHIN_ROWS, count_found, find_header
from equiport.files._source import Piece, Source, filled_rows, is_blank

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 1 << 20, 1 << 14, 32_767
# A spreadsheet keeps 15 digits.
_LONGEST_NUMBER = 10**15


class WorkbookSource(Source):
    def __init__(self, path: Path, wanted: Sequence[str], sheet: str | None) -> None:
        import fastexcel

        try:
            book = fastexcel.read_excel(path)
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(f"there is no sheet {sheet!r}; the sheets are {book.sheet_names}")

            def load(name: str, skipped: int, **options: Any) -> pa.Table:
                cells = book.load_sheet(
                    name, header_row=None, skip_rows=skipped, schema_sample_rows=None, **options
                )
                return pa.Table.from_batches([cells.to_arrow()])

            texts = {
                name: load(name, 0, dtypes="string")
                for name in ([sheet] if sheet else book.sheet_names)
            }
            name, header, self.names = _find_sheet(texts, wanted)
            text, typed = texts[name].slice(header + 1), load(name, header + 1)
        except fastexcel.FastExcelError as error:
            raise InputError(
                f"the file cannot be read as a workbook: {str(error).splitlines()[0]}"
            ) from error
        table = pa.table(list(map(_as_seen, typed.columns, text.columns)), self.names)
        self._table = table if (filled := filled_rows(text)) is None else table.filter(filled)

    def pieces(self, columns: Sequence[str] | None = None) -> Iterator[Piece]:
        yield Piece(self._table, 0, 0.0)


def _find_sheet(texts: dict[str, pa.Table], wanted: Sequence[str]) -> tuple[str, int, list[str]]:
    """Return the one sheet that has the wanted columns, its header's row and its names."""
    candidates = [
        (name, index, [cell or "" for cell in row.values()])
        for name, text in texts.items()
        for index, row in enumerate(text.slice(0, HEADER_WITHIN_ROWS).to_pylist())
    ]
    if not any(any(row) for *_, row in candidates):
        raise InputError("the file is empty")
    best = candidates[find_header([row for *_, row in candidates], wanted)]
    found = count_found(best[2], wanted)
    if others := {name for name, _, row in candidates if count_found(row, wanted) == found} - {
        best[0]
    }:
        raise InputError(
            f"the sheets {best[0]!r} and {min(others)!r} both have these columns; give --sheet"
        )
    return best


def _as_seen(typed: pa.ChunkedArray, text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Give a column the type that the sheet shows: whole numbers, dates without a time, or text."""
    if pc.any(pc.and_not(typed.is_null(), is_blank(text))).as_py():
        # The reader has taken words such as "n/a" among numbers for empty cells.
        return pc.coalesce(typed.cast(pa.string()), text)
    for wide, narrow in [(pa.types.is_floating, pa.int64()), (pa.types.is_timestamp, pa.date32())]:
        if (
            wide(typed.type)
            and (narrowed := typed.cast(narrow, safe=False)).cast(typed.type, safe=False) == typed
        ):
            return narrowed
    return typed


@contextmanager
def workbook_writer(path: Path, schema: pa.Schema) -> Iterator[Callable[[pa.Table], None]]:
    import xlsxwriter

    if len(schema) > _MAX_COLUMNS:
        raise TooLargeError(f"a sheet holds at most {_MAX_COLUMNS:,} columns; write CSV or Parquet")
    book = xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True})
    sheet, written = book.add_worksheet(), 0
    day, moment = (
        book.add_format({"num_format": f}) for f in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss")
    )

    def write_cell(row: int, column: int, value: Any) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif (
            isinstance(value, float | int | Decimal)
            and math.isfinite(value)
            and (isinstance(value, float) or math.fabs(value) < _LONGEST_NUMBER)
        ):
            sheet.write_number(row, column, value)
        elif (
            isinstance(value, datetime.date)
            and getattr(value, "tzinfo", None) is None
            and value.year > 1900
        ):
            sheet.write_datetime(
                row, column, value, moment if isinstance(value, datetime.datetime) else day
            )
        elif len(text := str(value)) > _MAX_CHARACTERS:
            raise TooLargeError(
                f"a cell holds at most {_MAX_CHARACTERS:,} characters; write CSV or Parquet"
            )
        elif text.startswith("<r>") and text.endswith("</r>"):
            # The writer would take such a string for its own markup.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)  # never a formula or a link

    def write_rows(rows: Iterator[Sequence[Any]]) -> None:
        nonlocal written
        for row in rows:
            for column, value in enumerate(row):
                if value is not None and value != "":
                    write_cell(written, column, value)
            written += 1

    def write(table: pa.Table) -> None:
        if written + len(table) > _MAX_ROWS:
            raise TooLargeError(f"a sheet holds at most {_MAX_ROWS:,} rows; write CSV or Parquet")
        for batch in table.to_batches(1 << 14):
            write_rows(zip(*(column.to_pylist() for column in batch.columns), strict=True))

    write_rows(iter([schema.names]))
    try:
        yield write
    finally:
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from error
