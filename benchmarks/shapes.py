"""Awkward inputs for the sweep, and the same inputs in each library's types."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

SCORE_SHAPES = ("smooth", "heavy ties", "heavy tails", "99:1 groups", "500 groups", "sorted")
CLOUD_SHAPES = ("smooth", "heavy ties", "heavy tails", "clustered", "50 features", "sorted")


class Book(NamedTuple):
    scores: Any
    groups: Any
    weights: Any
    outcome: Any
    chance: Any


class Clouds(NamedTuple):
    x: Any
    y: Any
    a: Any
    b: Any


def book(shape: str, rows: int) -> Book:
    rng = np.random.default_rng([rows, SCORE_SHAPES.index(shape)])
    groups = (rng.random(rows) < (0.01 if shape == "99:1 groups" else 0.45)).astype(np.int64)
    if shape == "500 groups":
        groups = rng.integers(0, 500, rows)
    scores = rng.gamma(5, 40 + 8 * np.sin(groups))
    if shape == "heavy tails":
        scores *= 1 + rng.pareto(0.9, rows)
    if shape == "heavy ties":
        scores = 10 + scores.round(-1)
    if shape == "sorted":
        order = np.lexsort([scores, groups])
        scores, groups = scores[order], groups[order]
    chance = 1 / (1 + np.exp(rng.normal(size=rows) - np.log(scores / 200).clip(-2, 2) / 3))
    return Book(scores, groups, rng.beta(2, 0.5, rows), scores * rng.exponential(size=rows), chance)


def clouds(shape: str, rows: int) -> Clouds:
    rng = np.random.default_rng([rows, CLOUD_SHAPES.index(shape)])
    width = 50 if shape == "50 features" else 4
    centres = rng.normal(0, 8, (12, width))

    def draw(count: int, shift: float) -> np.ndarray:
        points = (
            rng.standard_t(2.5 if shape == "heavy tails" else 30, (count, width)) * (1 + shift)
            + shift
        )
        if shape == "clustered":
            points += centres[rng.choice(12, count, p=rng.dirichlet(np.full(12, 4)))]
        if shape == "sorted":
            points = points[np.argsort(points[:, 0])]
        return points.round() if shape == "heavy ties" else points

    x, y = draw(rows, 0), draw(rows * 7 // 6, 0.3)
    a, b = (rng.beta(2, 0.5, len(side)) for side in (x, y))
    return Clouds(x, y, a / a.sum(), b / b.sum())


def _framed(series: Callable[..., Any], frame: Callable[..., Any]) -> Callable[[np.ndarray], Any]:
    def convert(array: np.ndarray) -> Any:
        if array.ndim == 2:
            return frame({f"x{k}": column for k, column in enumerate(array.T)})
        # In a frame, groups are usually text.
        return series(
            np.char.add("group ", array.astype(str)) if array.dtype.kind == "i" else array
        )

    return convert


INTERFACES: dict[str, Callable[[np.ndarray], Any]] = {
    "NumPy": np.asarray,
    "pandas": _framed(pd.Series, pd.DataFrame),
    "Polars": _framed(pl.Series, pl.DataFrame),
}


def as_arrays(columns: tuple[Any, ...]) -> list[np.ndarray]:
    """Return numbers as arrays, and text as codes, by each library's own quickest way."""

    def convert(column: Any) -> np.ndarray:
        if isinstance(column, pl.Series) and column.dtype == pl.String:
            return column.cast(pl.Categorical).to_physical().to_numpy()
        if isinstance(column, pd.Series) and column.dtype != float:
            return pd.factorize(column)[0]
        return np.asarray(column)

    return [convert(column) for column in columns]
