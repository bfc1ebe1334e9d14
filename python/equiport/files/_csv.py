"""Delimited text, read as text so that every cell can be written back as it was."""

import csv
import functools
import io
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from equiport.errors import InputError
from equiport.files._names import HEADER_WITHIN_ROWS, find_header
from equiport.files._numerals import as_text
from equiport.files._source import PIECE_BYTES, Dialect, Piece, Source, filled_rows

_SEPARATORS = ",;\t|"
_MAX_HEADER_CHARACTERS = 1 << 20
_WRITTEN_ROWS = 1 << 16
_USUAL_COMPRESSION = 3  # for progress reports only


@contextmanager
def _explained(encoding: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, pa.ArrowInvalid, csv.Error) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(
                f"the file is not {encoding} text; give its encoding, such as --encoding cp1252 "
                "(Excel on Windows) or --encoding utf-16"
            ) from error
        raise InputError(f"the file cannot be read as CSV: {error}") from error
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a known text encoding") from error


class CsvSource(Source):
    dialect: Dialect

    def __init__(self, path: Path, wanted: Sequence[str], encoding: str) -> None:
        with _explained(encoding):
            with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
                next_line = functools.partial(text.readline, _MAX_HEADER_CHARACTERS)
                lines = list(itertools.islice(iter(next_line, ""), HEADER_WITHIN_ROWS))
            if not "".join(lines).strip():
                raise InputError("the file is empty")
            marked = lines[0].startswith("\ufeff")
            lines[0] = lines[0].removeprefix("\ufeff")
            rows = [
                next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                for line, separator in itertools.product(lines, _SEPARATORS)
            ]
        header = find_header(rows, wanted)
        line, separator = divmod(header, len(_SEPARATORS))
        if not "".join(lines[line + 1 :]).strip() and len(lines) < HEADER_WITHIN_ROWS:
            raise InputError("there are no rows below the header")
        newline = "\r\n" if lines[line].endswith("\r\n") else "\n"
        self.names, self.dialect = (
            rows[header],
            Dialect(_SEPARATORS[separator], encoding, marked, newline),
        )
        self._path, self._skipped = path, line + 1

    def pieces(self, columns: Sequence[str] | None = None) -> Iterator[Piece]:
        """Yield the rows below the header, leaving out empty ones."""
        schema = pa.schema([(name, pa.string()) for name in self.names])
        size, done, read = max(self._path.stat().st_size, 1), 0, 0
        with _explained(self.dialect.encoding):
            batches = self._batches()
            while True:
                gathered, held = [], 0
                while held < PIECE_BYTES and (batch := next(batches, None)) is not None:
                    gathered.append(batch)
                    held += batch.nbytes
                table = pa.Table.from_batches(gathered, schema)
                table = table if (filled := filled_rows(table)) is None else table.filter(filled)
                yield Piece(
                    table,
                    done,
                    min(
                        read / size / (_USUAL_COMPRESSION if self._path.suffix == ".gz" else 1),
                        0.99,
                    ),
                )
                if held < PIECE_BYTES:
                    return
                # A cell takes four bytes beside its text in memory, and one in the file.
                done, read = done + len(table), read + held - 3 * len(table) * len(schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        separator, ragged = self.dialect.separator, []

        def on_ragged_row(row: arrow_csv.InvalidRow) -> str:
            if not row.text.replace(separator, "").strip():
                return "skip"
            ragged.append(row)
            return "error"

        try:
            yield from arrow_csv.open_csv(
                self._path,
                arrow_csv.ReadOptions(
                    skip_rows=self._skipped, column_names=self.names, encoding=self.dialect.encoding
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged_row
                ),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string())),
            )
        except pa.ArrowInvalid:
            if not ragged:
                raise
            raise InputError(
                f"the row {ragged[0].text!r:.200} has {ragged[0].actual_columns} cells, but the header "
                f"has {len(self.names)}; mend or remove the row, or quote cells that hold {separator!r}"
            ) from None


@contextmanager
def csv_writer(
    path: Path, schema: pa.Schema, dialect: Dialect, mark: str, compression: str | None
) -> Iterator[Callable[[pa.Table], None]]:
    def write(table: pa.Table) -> None:
        for batch in table.to_batches(_WRITTEN_ROWS):
            try:
                cells = [_quoted(as_text(column, mark), dialect) for column in batch.columns]
            except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
                raise InputError(
                    f"a column cannot be written as text ({error}); use Parquet"
                ) from error
            rows = pc.binary_join_element_wise(*cells, dialect.separator, null_handling="replace")
            joined = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), dialect.newline)
            text.write(joined[0].as_py() + dialect.newline * bool(len(rows)))

    with io.TextIOWrapper(
        pa.output_stream(path, compression), dialect.encoding, newline=""
    ) as text:
        text.write("\ufeff" * dialect.byte_order_mark)
        csv.writer(text, delimiter=dialect.separator, lineterminator=dialect.newline).writerow(
            schema.names
        )
        yield write


def _quoted(cells: pa.Array, dialect: Dialect) -> pa.Array:
    """Quote only the cells that need it; Arrow's own writer quotes all text, and so all numbers read."""
    needs_quotes = pc.match_substring_regex(cells, f'["\r\n{dialect.separator}]')
    if not pc.any(needs_quotes).as_py():
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, cells)
