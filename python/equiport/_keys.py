"""Random numbers that are a function of a seed and a row, so that no batch or order changes them."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from equiport._inputs import FloatArray

Keys = NDArray[np.uint64]


def _mixed(keys: Keys) -> Keys:
    """Apply the finaliser of SplitMix64."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def text_keys(texts: Iterable[str]) -> Keys:
    digests = (
        blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest() for text in texts
    )
    return np.frombuffer(b"".join(digests), dtype="<u8")


def number_keys(values: FloatArray) -> Keys:
    return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)


def row_keys(columns: Iterable[Keys], rows: int) -> Keys:
    keys = np.zeros(rows, dtype=np.uint64)
    for column in columns:
        keys = _mixed(keys + np.uint64(0x9E3779B97F4A7C15)) ^ column
    return _mixed(keys)


def uniforms(keys: Keys, purpose: str) -> FloatArray:
    """Return a number in (0, 1) for each key, independent of those for other purposes."""
    return ((_mixed(keys ^ text_keys([purpose])) >> np.uint64(12)) + 0.5) / 2.0**52
