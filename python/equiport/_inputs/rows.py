"""What is common to every column: its library, its name, its missing values and its rows."""

import sys
from typing import Any

from equiport.errors import InputError


def is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame))


def is_missing(value: Any) -> bool:
    """Tell None, NaN, NaT and pandas' NA from values."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA has no truth value
        return True


def name_of(column: object) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def describe(argument: str, column_name: object) -> str:
    """Name an argument in a message, with its column where it has one."""
    named = column_name is None or argument.endswith(")")
    return argument if named else f"{argument} (column {column_name!r})"


def check_same_rows(*arguments: tuple[str, Any, int]) -> None:
    """Check that arguments, each given as (name, the user's object, row count), describe the same rows.

    Rows are paired by position, which is wrong if pandas indexes pair them otherwise.
    """
    first_name, _, first_count = arguments[0]
    indexed = None
    for name, original, count in arguments:
        if original is None:
            continue
        if count != first_count:
            raise InputError(
                f"{first_name} has {first_count:,} rows but {name} has {count:,}; "
                "pass one value for each row"
            )
        if isinstance(original, dict):
            original = next(filter(is_pandas, original.values()), None)
        if not is_pandas(original):
            continue
        if indexed is None:
            indexed = name, original.index
        elif not original.index.equals(indexed[1]):
            pairs = enumerate(zip(indexed[1], original.index, strict=True))
            row = next((row for row, (a, b) in pairs if is_missing(a) or a != b), 0)
            raise InputError(
                f"the pandas indexes of {indexed[0]} and {name} disagree, first at position {row}; "
                "align them, or call .to_numpy() to pair the rows by position"
            )
