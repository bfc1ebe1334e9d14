"""Sensitive attributes, as codes into plain labels."""

import datetime
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from equiport import _core
from equiport._inputs.columns import Codes, encode, pick_columns, split_columns
from equiport._inputs.rows import check_same_rows, describe, is_missing, name_of
from equiport.errors import InputError, TooLargeError

# A tuple labels an intersection of several attributes.
Label: TypeAlias = str | int | float | tuple[Any, ...]

MAX_GROUPS = 100_000


class Grouping(NamedTuple):
    """Each row's group, as an index into `labels`. A label may stand there more than once."""

    name: str | None
    codes: Codes
    labels: list[Label]
    first_rows: list[int]

    def sorted(self) -> "Grouping":
        """Number the groups in the order of their labels. This takes over `codes`."""
        first_rows = dict(zip(self.labels[::-1], self.first_rows[::-1], strict=True))
        labels = sorted(first_rows, key=_sort_key)
        positions = {label: position for position, label in enumerate(labels)}
        _core.recode(self.codes, [positions[label] for label in self.labels])
        return Grouping(self.name, self.codes, labels, [first_rows[label] for label in labels])


def _sort_key(label: Label) -> Any:
    if isinstance(label, tuple):
        return [_sort_key(part) for part in label]
    return isinstance(label, str), label


def as_label(value: Any) -> Label:
    """Reduce a value to text or a number, so that it is one label in every library and in JSON."""
    if type(value) in (str, int, bool):
        return value
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, np.generic):
        return as_label(value.item()) if not isinstance(value, np.floating) else float(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, datetime.date):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str.__str__(value) if isinstance(value, str) else str(value)


def levels_of(label: Label) -> tuple[Any, ...]:
    """Return a group's level of each attribute."""
    return label if isinstance(label, tuple) else (label,)


def label_text(label: Label) -> str:
    return ", ".join(
        str(k).removesuffix(".0") if type(k) is float else str(k) for k in levels_of(label)
    )


def _check_count(count: int, name: str) -> None:
    if count > MAX_GROUPS:
        raise TooLargeError(
            f"{name} has {count:,} distinct values, and the limit is {MAX_GROUPS:,} groups; "
            "cut a continuous attribute into bands"
        )


def _as_grouping(column: Any, column_name: str | None) -> Grouping:
    name = describe("groups", column_name)
    codes, values, first_rows = encode(column, name)
    for value, row in zip(values, first_rows, strict=True):
        if is_missing(value):
            raise InputError(
                f"{name} has a missing value at index {row}; "
                "drop the row, or give such rows a group of their own"
            )
    _check_count(len(values), name)
    return Grouping(column_name, codes, [as_label(value) for value in values], first_rows)


def as_attributes(groups: Any, wanted: Sequence[str] | None = None) -> list[Grouping]:
    """Encode one column or several. From named columns, pick the `wanted` ones in that order."""
    columns = split_columns(groups, "groups")
    if columns is None:
        return [_as_grouping(groups, name_of(groups))]
    if not columns:
        raise InputError("groups has no columns; pass at least one attribute")
    if columns[0][0] is not None:
        columns = list(pick_columns(columns, wanted, "groups").items())
    attributes = [_as_grouping(column, name) for name, column in columns]
    check_same_rows(
        *(
            (describe("groups", name), column, len(attribute.codes))
            for (name, column), attribute in zip(columns, attributes, strict=True)
        )
    )
    return attributes


def intersect(attributes: Sequence[Grouping]) -> Grouping:
    """Combine attributes into one, whose groups are the combinations that occur."""
    if len(attributes) == 1:
        return attributes[0]
    codes, count = attributes[0].codes, len(attributes[0].labels)
    for other in attributes[1:]:
        codes, first_rows = _core.encode_pairs((codes, count), (other.codes, len(other.labels)))
        _check_count(count := len(first_rows), "the intersection of the columns of groups")
    levels = ([a.labels[code] for code in a.codes[first_rows].tolist()] for a in attributes)
    labels: list[Label] = list(zip(*levels, strict=True))
    return Grouping(None, codes, labels, first_rows)
