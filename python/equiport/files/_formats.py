"""Choosing a reader or a writer by a file's name."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa

from equiport._atomic import check_writable, replacing
from equiport.errors import InputError
from equiport.files._csv import CsvSource, csv_writer
from equiport.files._numerals import as_type, lossless_types
from equiport.files._parquet import ParquetSource, parquet_writer
from equiport.files._source import Dialect, Source
from equiport.files._workbook import WorkbookSource, workbook_writer

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TEXT = (".csv", ".tsv", ".txt")

Write = Callable[[pa.Table], None]


def open_source(path: Path, wanted: Sequence[str], *, encoding: str, sheet: str | None) -> Source:
    """Open a file. In text and workbooks, the header is the row that names the `wanted` columns."""
    if not path.is_file():
        raise InputError("there is no such file" if not path.exists() else "this is not a file")
    if path.suffix.lower() in _WORKBOOKS:
        return WorkbookSource(path, wanted, sheet)
    return (
        ParquetSource(path)
        if path.suffix.lower() in _PARQUET
        else CsvSource(path, wanted, encoding)
    )


def _text_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_output(path: Path, others: Sequence[Path], *, table: bool) -> None:
    """Refuse, before any work, a path that cannot be written or that is one of the `others`."""
    if (
        table
        and path.suffix.lower() not in (*_PARQUET, ".xlsx")
        and _text_suffix(path) not in _TEXT
    ):
        raise InputError(
            f"cannot tell what format to write to {path}; end it in .csv, .parquet or .xlsx"
        )
    for other in others:
        if path.resolve() == other.resolve() or (
            path.exists() and other.exists() and path.samefile(other)
        ):
            raise InputError(f"writing {path} would overwrite {other}; choose another name")
    check_writable(path)


def _column_types(tables: Iterator[pa.Table], count: int) -> list[pa.DataType]:
    """Return, for each column of text, the first type that loses nothing in any of the tables."""
    candidates = [[pa.int64(), pa.float64()]] * count
    for table in tables:
        candidates = list(map(lossless_types, table.columns, candidates))
    return [[*kinds, pa.string()][0] for kinds in candidates]


@contextmanager
def writing(
    path: Path, source: Source, mark: str, whole: pa.Table | None = None
) -> Iterator[Write]:
    """Give a function that writes the source's rows, with any new columns of prices after its own.

    `path` appears once the block has succeeded. `mark` is the decimal mark of new columns in text, and
    `whole` stands for the source's rows if they have been changed.
    """
    count, as_text = len(source.names), _text_suffix(path) in _TEXT
    types = []
    if source.dialect and not as_text:
        tables = (piece.table() for piece in source.pieces()) if whole is None else iter([whole])
        types = _column_types(tables, count)

    def writer(temporary: Path, schema: pa.Schema) -> AbstractContextManager[Write]:
        if path.suffix.lower() in _PARQUET:
            return parquet_writer(temporary, schema, len(schema) - count)
        if not as_text:
            return workbook_writer(temporary, schema)
        dialect = source.dialect or Dialect()
        if _text_suffix(path) == ".tsv":
            dialect = dialect._replace(separator="\t")
        compression = "gzip" if path.suffix.lower() == ".gz" else None
        return csv_writer(temporary, schema, dialect, mark, compression)

    with replacing(path) as temporary, ExitStack() as stack:
        opened: list[Write] = []

        def write(table: pa.Table) -> None:
            if types:
                typed = map(as_type, table.columns, types)
                table = pa.table([*typed, *table.columns[count:]], table.column_names)
            if not opened:
                opened.append(stack.enter_context(writer(temporary, table.schema)))
            opened[0](table)

        yield write
