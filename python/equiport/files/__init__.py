"""Users' CSV, Parquet and workbook files: reading them piece by piece, and writing them back with more."""

from equiport.files._cells import Cells, Notation, check_spellings, spelled
from equiport.files._formats import check_output, open_source, writing
from equiport.files._names import find_column, simplified
from equiport.files._source import Piece, Source

__all__ = [
    "Cells",
    "Notation",
    "Piece",
    "Source",
    "check_output",
    "check_spellings",
    "find_column",
    "open_source",
    "simplified",
    "spelled",
    "writing",
]
