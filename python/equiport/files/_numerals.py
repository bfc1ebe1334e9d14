"""Numbers written as text, with a decimal point or a decimal comma."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from equiport.errors import InputError

_SPACERS = " '\u00a0\u202f\u2019"
_OTHER_MARK = {".": ",", ",": "."}


def _fits(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    decimal = re.escape(mark)
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_SPACERS}]\d{{3}})+)"
    number = rf"^[+-]?({whole}({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?$"
    return pc.match_substring_regex(text, number)


def _holds(text: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


def parse_numbers(
    column: pa.ChunkedArray, name: str, decimal: str | None, separator: str
) -> tuple[pa.ChunkedArray, str | None]:
    """Return the numbers, and the decimal mark if it was given or the column shows it."""
    text = pc.utf8_trim_whitespace(column)
    if decimal == "." or (decimal is None and separator == ","):
        try:
            return text.cast(pa.float64()), "."
        except pa.ArrowInvalid:
            pass  # a thousands separator, a decimal comma, or not a number

    fits = {mark: _fits(text, mark) for mark in ([decimal] if decimal else ".,")}
    marks = [mark for mark, fit in fits.items() if pc.all(fit, min_count=0).as_py()]
    if not marks:
        row = max(pc.index(fit, False).as_py() for fit in fits.values())
        cell = text[row].as_py()
        raise InputError(
            f"column {name!r} has {f'{cell!r:.60}' if cell else 'an empty cell'} at index {row}, "
            "where a plain number is needed, with the column's one decimal mark; correct it"
        )
    if len(marks) == 2 and (shown := [mark for mark in marks if _holds(text, mark)]):
        row = pc.index(pc.match_substring(text, shown[0]), True).as_py()
        raise InputError(
            f"column {name!r} has {text[row].as_py()!r} at index {row}, where {shown[0]!r} could "
            "be the decimal mark or separate thousands; give --decimal . or --decimal ,"
        )
    digits = pc.replace_substring_regex(text, f"[{_OTHER_MARK[marks[0]]}{_SPACERS}]", "")
    numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
    return numbers, marks[0] if len(marks) == 1 else None


def as_type(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return text if kind == pa.string() else pc.if_else(pc.equal(text, ""), None, text).cast(kind)


def lossless_types(text: pa.ChunkedArray, kinds: list[pa.DataType]) -> list[pa.DataType]:
    """Return those number types that would lose nothing of the text, such as the zeros of 00123."""

    def is_lossless(kind: pa.DataType) -> bool:
        try:
            numbers = as_type(text, kind)
        except pa.ArrowInvalid:
            return False
        written = pc.replace_substring_regex(text, r"\.0$", "")
        return bool(pc.all(pc.equal(numbers.cast(pa.string()), written), min_count=0).as_py())

    return list(filter(is_lossless, kinds))


def as_text(values: pa.Array | pa.ChunkedArray, mark: str) -> pa.Array | pa.ChunkedArray:
    text = values.cast(pa.string())
    return (
        pc.replace_substring(text, ".", mark)
        if mark != "." and pa.types.is_floating(values.type)
        else text
    )
