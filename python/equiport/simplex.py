"""Compositions: rows of positive parts that sum to 1, with Aitchison's geometry.

Every function takes one composition or rows of them, in any unit, and returns the same layout.
"""

from typing import Any

import numpy as np

from equiport._inputs import FloatArray, as_real
from equiport._inputs.numbers import as_floats, checked_bounds, locate
from equiport.errors import InputError


def _as_coordinates(values: Any, name: str) -> FloatArray:
    array = as_floats(values, name)
    if array.ndim > 2 or array.shape[-1] == 0:
        raise InputError(f"{name} must be one row or several, but has shape {array.shape}")
    checked_bounds(array, name, None)
    return array


def _row_sums(values: FloatArray) -> FloatArray:
    # Adding in order keeps a row's rounding the same in any batch.
    return np.cumsum(values, axis=-1)[..., -1:]


def closure(parts: Any, *, name: str = "parts") -> FloatArray:
    """Divide each row by its total. `name` is what messages call the argument."""
    array = _as_coordinates(parts, name)
    if array.shape[-1] < 2:
        raise InputError(f"{name} must have at least two parts; for a share p, pass [p, 1 - p]")
    if (array < 0).any():
        raise InputError(
            f"{name} has a negative part at {locate(int(np.argmax(array < 0)), array.shape)}"
        )
    totals = _row_sums(array)
    if not totals.all():
        raise InputError(f"{name} is zero throughout row {int(np.argmin(totals))}; drop the row")
    return array / totals


def replace_zeros(parts: Any, small: float) -> FloatArray:
    """Give zero parts the share `small`, keeping the ratios among the others."""
    shares = closure(parts)
    share = as_real(small, "small", 1e-100, 1 / shares.shape[-1])
    zeros = shares == 0
    return np.where(zeros, share, shares * (1 - share * zeros.sum(axis=-1, keepdims=True)))


def _logs(parts: Any) -> FloatArray:
    shares = closure(parts)
    if not shares.all():
        place = locate(int(np.argmin(shares)), shares.shape)
        raise InputError(f"parts has a zero at {place}, which has no logarithm; see replace_zeros")
    return np.log(shares)


def clr(parts: Any) -> FloatArray:
    """Return centred log-ratios: each part's logarithm less their mean."""
    logs = _logs(parts)
    return logs - _row_sums(logs) / logs.shape[-1]


def inverse_clr(coordinates: Any) -> FloatArray:
    """Return the compositions that have these centred log-ratios."""
    logs = _as_coordinates(coordinates, "coordinates")
    return closure(np.exp(logs - logs.max(axis=-1, keepdims=True)))


def alr(parts: Any) -> FloatArray:
    """Return additive log-ratios, over the last part."""
    logs = _logs(parts)
    return logs[..., :-1] - logs[..., -1:]


def inverse_alr(coordinates: Any) -> FloatArray:
    """Return the compositions that have these additive log-ratios."""
    logs = _as_coordinates(coordinates, "coordinates")
    return inverse_clr(np.concatenate([logs, np.zeros_like(logs[..., :1])], axis=-1))


def ilr(parts: Any) -> FloatArray:
    """Return isometric log-ratios, in Helmert's basis: the first k parts against the next."""
    logs = _logs(parts)
    k = np.arange(1, logs.shape[-1])
    return np.asarray(
        (np.cumsum(logs, axis=-1)[..., :-1] - k * logs[..., 1:]) / np.sqrt(k * (k + 1))
    )


def inverse_ilr(coordinates: Any) -> FloatArray:
    """Return the compositions that have these isometric log-ratios."""
    balances = _as_coordinates(coordinates, "coordinates")
    k = np.arange(1, balances.shape[-1] + 1)
    scaled, zero = balances / np.sqrt(k * (k + 1)), np.zeros_like(balances[..., :1])
    later = np.cumsum(scaled[..., ::-1], axis=-1)[..., ::-1]
    return inverse_clr(
        np.concatenate([later, zero], axis=-1) - np.concatenate([zero, k * scaled], axis=-1)
    )


def perturb(first: Any, second: Any) -> FloatArray:
    """Return the simplex's sum: the product, part by part."""
    return closure(closure(first) * closure(second))


def power(parts: Any, exponent: float) -> FloatArray:
    """Return the simplex's scalar multiple: each part to a power."""
    return inverse_clr(as_real(exponent, "exponent") * clr(parts))


def distance(first: Any, second: Any) -> FloatArray:
    """Return Aitchison's distance."""
    return np.asarray(np.linalg.norm(clr(first) - clr(second), axis=-1))
