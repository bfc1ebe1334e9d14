"""A repair's prices as a plain table and as SQL, for rating engines that do not run Python."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from equiport._inputs import FloatArray, Label, as_choice, levels_of
from equiport._inputs.numbers import MAX_MAGNITUDE
from equiport.errors import InputError
from equiport.transport._knots import DOMAINS

if TYPE_CHECKING:
    import pandas as pd


class Segments(NamedTuple):
    """From `score_from` up to `score_to`, a score costs `price + slope * (score - score_at)`."""

    score_from: FloatArray
    score_to: FloatArray
    score_at: FloatArray
    price: FloatArray
    slope: FloatArray

    @classmethod
    def of(cls, x: FloatArray, y: FloatArray, end_slopes: FloatArray) -> "Segments":
        with np.errstate(over="ignore"):
            slopes = np.minimum(np.diff(y) / np.diff(x), np.finfo(float).max)
        slopes = np.r_[end_slopes[0], slopes, end_slopes[1]]
        return cls(np.r_[-np.inf, x], np.r_[x, np.inf], np.r_[x[0], x], np.r_[y[0], y], slopes)


def knot_table(
    segments: Sequence[Segments], labels: Sequence[Label], names: Sequence[str]
) -> "pd.DataFrame":
    import pandas as pd

    cells = pd.DataFrame(map(levels_of, labels), columns=list(names))
    repeated = cells.loc[cells.index.repeat([len(part.price) for part in segments])]
    numbers = pd.DataFrame(np.concatenate(segments, axis=1).T, columns=list(Segments._fields))
    return pd.concat([repeated.reset_index(drop=True), numbers], axis=1)


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"{text!r} holds a NUL character, which SQL cannot; rename it")
    return mark + text.replace(mark, 2 * mark) + mark


def _postgresql_text(text: str) -> str:
    # An E string means the same whatever standard_conforming_strings is.
    return "E" * ("\\" in text) + _quoted(text.replace("\\", "\\\\"), "'")


def _spark_text(text: str) -> str:
    # Spark reads backslashes as escapes, and replaces ${name} before it parses.
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'").replace("$", "\\u0024") + "'"


def _spark_name(name: str) -> str:
    if "${" in name:
        raise InputError(f"Spark would read {name!r} as a variable; rename the column")
    return _quoted(name, "`")


class Dialect(NamedTuple):
    name: Callable[[str], str]
    text: Callable[[str], str]
    # The score as a double, and a test that it is a number.
    double: str = "{}"
    is_number: str = ""


DIALECTS = {
    "duckdb": Dialect(lambda name: _quoted(name, '"'), lambda text: _quoted(text, "'")),
    "postgresql": Dialect(lambda name: _quoted(name, '"'), _postgresql_text, "{}::float8"),
    # SQLite would take a misspelt name in double quotes for text, and compares text as text.
    "sqlite": Dialect(
        lambda name: _quoted(name, "`"),
        lambda text: _quoted(text, "'"),
        is_number="typeof({}) IN ('integer','real') AND ",
    ),
    "spark": Dialect(_spark_name, _spark_text),
}


def _number(value: float) -> str:
    """Write a double so that no engine takes it for a decimal."""
    text = repr(value) if "e" in repr(value) else f"{value!r}e0"
    return f"({text})" if text[0] == "-" else text


def _literal(level: Any, dialect: Dialect) -> str:
    if isinstance(level, str):
        return dialect.text(level)
    if isinstance(level, float) and not math.isfinite(level):
        raise InputError(f"the group {level} cannot be written in SQL; rename it")
    return _number(level) if isinstance(level, float) else str(level).upper()


def _search(score: str, segments: Segments) -> str:
    starts, _, anchors, prices, slopes = (list(map(_number, a.tolist())) for a in segments)

    def between(first: int, end: int) -> str:
        if end - first == 1:
            return f"{prices[first]}+{slopes[first]}*({score}-{anchors[first]})"
        # Chaining the upper halves makes as few comparisons as nesting them, at less depth.
        branches = []
        while end - first > 1:
            middle = (first + end) // 2
            branches.append(f"WHEN {score}<{starts[middle]} THEN {between(first, middle)}")
            first = middle
        return f"CASE {' '.join(branches)} ELSE {between(first, end)} END"

    return between(0, len(starts))


def sql_expression(
    segments: Sequence[Segments],
    labels: Sequence[Label],
    score: str,
    groups: Sequence[str],
    domain: str,
    dialect_name: str,
) -> str:
    dialect = DIALECTS[as_choice(dialect_name, "dialect", DIALECTS)]
    value = dialect.double.format(dialect.name(score))
    low, high = (
        _number(float(np.clip(end, -MAX_MAGNITUDE, MAX_MAGNITUDE))) for end in DOMAINS[domain]
    )
    branches = []
    for label, part in zip(labels, segments, strict=True):
        levels = zip(groups, levels_of(label), strict=True)
        test = " AND ".join(f"{dialect.name(name)}={_literal(k, dialect)}" for name, k in levels)
        branches.append(f"WHEN {test} THEN {_search(value, part)}\n")
    valid = f"{dialect.is_number.format(value)}{value} BETWEEN {low} AND {high}"
    return f"CASE WHEN {valid} THEN CASE\n{''.join(branches)}END END"
