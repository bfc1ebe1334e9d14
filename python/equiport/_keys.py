"""Random numbers that are a function of a seed and a row, so that no batch or order changes them."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiport._inputs import FloatArray
from equiport._inputs.columns import encode, split_columns
from equiport._inputs.rows import is_missing
from equiport.errors import InputError

Keys = NDArray[np.uint64]

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,19}")


def _mixed(keys: Keys) -> Keys:
    """Apply the finaliser of SplitMix64."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def _digest(text: str) -> int:
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def text_keys(texts: Iterable[str]) -> Keys:
    return np.fromiter(map(_digest, texts), dtype=np.uint64)


def number_keys(values: FloatArray) -> Keys:
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)


def id_keys(ids: Any) -> Keys:
    """Key policy ids, so that 123, 123.0 and "123" are one id, whichever file they came from."""
    if columns := split_columns(ids, "ids"):
        parts = [id_keys(column) for _, column in columns]
        return parts[0] if len(parts) == 1 else row_keys(parts, len(parts[0]))
    if getattr(getattr(ids, "dtype", None), "kind", None) in ("i", "u"):
        numbers = np.asarray(ids).reshape(-1)
        if numbers.dtype.kind in "iu":
            return row_keys([numbers.astype(np.uint64)], len(numbers))
    codes, values, first_rows = encode(ids, "ids")
    keys = []
    for value, row in zip(values, first_rows, strict=True):
        if is_missing(value):
            raise InputError(f"ids has a missing value at index {row}; give every row an id")
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        keys.append(int(text) % 2**64 if _WHOLE_NUMBER.fullmatch(text) else _digest(text))
    return row_keys([np.array(keys, dtype=np.uint64)[codes]], len(codes))


def row_keys(columns: Iterable[Keys], rows: int) -> Keys:
    keys = np.zeros(rows, dtype=np.uint64)
    for column in columns:
        keys = _mixed(keys + np.uint64(0x9E3779B97F4A7C15)) ^ column
    return _mixed(keys)


def uniforms(keys: Keys, purpose: str) -> FloatArray:
    """Return a number in (0, 1) for each key, independent of those for other purposes."""
    return ((_mixed(keys ^ text_keys([purpose])) >> np.uint64(12)) + 0.5) / 2.0**52
