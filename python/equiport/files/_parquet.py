"""Parquet files."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from equiport.errors import InputError
from equiport.files._source import PIECE_BYTES, Piece, Source


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except pa.ArrowInvalid as error:
        raise InputError(f"the file cannot be read as Parquet: {error}") from error


def _read_groups(path: Path, groups: Sequence[int], columns: Sequence[str] | None) -> pa.Table:
    with _opened(path) as file:
        return file.read_row_groups(groups, columns)


class ParquetSource(Source):
    typed_by_people = False

    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        with _opened(path) as file:
            self.names = file.schema_arrow.names
            groups = [file.metadata.row_group(k) for k in range(file.num_row_groups)]
        self._sizes = [group.num_rows for group in groups]
        self.row_count = sum(self._sizes)
        # Encoded pages can be far smaller than the columns in memory.
        stored = sum(group.total_byte_size for group in groups) // max(sum(self._sizes), 1)
        self._piece_rows = max(PIECE_BYTES // max(stored, 8 * len(self.names), 1), 1)

    def pieces(self, columns: Sequence[str] | None = None) -> Iterator[Piece]:
        total, done = max(sum(self._sizes), 1), 0
        for groups in self._runs():
            rows = sum(self._sizes[group] for group in groups)
            if rows <= 2 * self._piece_rows:
                yield Piece(
                    functools.partial(_read_groups, self._path, groups, columns), done, done / total
                )
                done += rows
                continue
            with _opened(self._path) as file:
                for batch in file.iter_batches(self._piece_rows, groups, columns):
                    yield Piece(pa.Table.from_batches([batch]), done, done / total)
                    done += len(batch)

    def _runs(self) -> Iterator[list[int]]:
        """Gather small row groups into runs of about a piece."""
        run: list[int] = []
        rows = 0
        for group, size in enumerate(self._sizes):
            if run and rows + size > self._piece_rows:
                yield run
                run, rows = [], 0
            run.append(group)
            rows += size
        yield run


@contextmanager
def parquet_writer(
    path: Path, schema: pa.Schema, added: int
) -> Iterator[Callable[[pa.Table], None]]:
    """The last `added` columns are prices, which are too varied for a dictionary."""
    coded = schema.names[: len(schema) - added]
    with pq.ParquetWriter(path, schema, use_dictionary=coded) as writer:
        yield writer.write_table
