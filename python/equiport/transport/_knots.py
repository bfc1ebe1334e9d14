"""Increasing maps on the line, held as tables of knots."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from equiport import _core
from equiport._inputs import FloatArray, as_choice, as_count
from equiport._inputs.columns import Codes
from equiport.errors import InputError

# Two groups of this many knots save in about half a megabyte.
DEFAULT_MAX_KNOTS = 16_384

DOMAINS = {"probability": (0.0, 1.0), "positive": (0.0, math.inf), "real": (-math.inf, math.inf)}


def fit_knots(
    samples: Sequence[_core.Distributions],
    shares: Sequence[float],
    *,
    mapped: int,
    max_knots: object,
    domain: object,
) -> tuple[dict[str, Any], float]:
    """Map the first `mapped` groups of the samples to the barycenter of all of them.

    Returns the state for `KnotMaps`, and the groups' mean squared W_2 distance to the barycenter.
    """
    limit = as_count(max_knots, "max_knots", 16, 2**28)
    lows, highs = zip(*(span for sample in samples for span in sample.ranges()), strict=True)
    chosen = choose_domain(domain, min(lows), max(highs))
    tables, dispersion = _core.fit_maps(samples, shares, mapped, limit, chosen)
    return knot_state(tables, chosen, declared=domain != "auto"), dispersion


def choose_domain(domain: object, low: float, high: float) -> str:
    """Return the domain named, or for "auto" the narrowest, that holds `low` to `high`."""
    declared = as_choice(domain, "domain", ["auto", *DOMAINS])
    fitting = [name for name, (floor, top) in DOMAINS.items() if floor <= low and high <= top]
    if declared not in ("auto", *fitting):
        raise InputError(
            f"domain is {declared!r}, but the values fitted run from {low:g} to {high:g}; "
            "correct them or choose another domain"
        )
    return fitting[0] if declared == "auto" else declared


def knot_state(tables: tuple[Any, ...], domain: str, *, declared: bool) -> dict[str, Any]:
    state = dict(
        zip(("x", "y", "offsets", "slopes", "error", "relative_error"), tables, strict=True)
    )
    return state | {"domain": domain, "domain_declared": declared}


class KnotMaps:
    """One map for each of `count` groups, ready to apply."""

    def __init__(self, state: dict[str, Any], count: int) -> None:
        if len(state["offsets"]) != count + 1:
            raise InputError("there is not one knot table for each group")
        self._maps = _core.MonotoneMaps(state["x"], state["y"], state["offsets"], state["slopes"])
        self.domain = as_choice(state["domain"], "domain", DOMAINS)
        self.enforces_domain = bool(state["domain_declared"])
        self.state = state
        self.error = float(state["error"])
        self.relative_error = float(state["relative_error"])

    def apply(
        self, values: FloatArray, name: str, codes: Codes | None = None, stay: float = 0.0
    ) -> FloatArray:
        """Move each value all but `stay` of the way to its image."""
        if self.enforces_domain:
            floor, top = DOMAINS[self.domain]
            low, high = _core.bounds(values)
            if low < floor or high > top:
                index = int(np.argmax((values < floor) | (values > top)))
                raise InputError(
                    f"{name} holds {values[index]:g} at index {index}, outside the model's "
                    f"{self.domain!r} domain; correct the value"
                )
        return self._maps.apply(values, codes, stay)

    def table(self, group: int, stay: float = 0.0) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return a group's knots, their images, and the slopes below and above them."""
        start, end = self.state["offsets"][group : group + 2]
        x, y = self.state["x"][start:end], self.state["y"][start:end]
        slopes = self.state["slopes"][2 * group : 2 * group + 2]
        return x, (1 - stay) * y + stay * x, (1 - stay) * slopes + stay
