"""Users' CSV and Parquet files: reading named columns, and writing the table back with more."""

from equiport.files._table import TableFile, check_output, read_table

__all__ = ["TableFile", "check_output", "read_table"]
