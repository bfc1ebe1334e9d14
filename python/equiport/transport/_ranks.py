"""Center-outward ranks: quantiles in several dimensions (Hallin et al. 2021)."""

import math
from typing import Any, Self

import numpy as np

from equiport._inputs import FloatArray
from equiport._inputs.matrices import as_points
from equiport.errors import InputError
from equiport.transport._empirical import EmpiricalMap
from equiport.transport._map import PointMap
from equiport.transport._samples import WeightedPoints


def _directions(count: int, dims: int) -> FloatArray:
    """Return an even `count` of unit vectors, spread evenly and in opposite pairs."""
    if dims == 1:
        return np.array([[1.0], [-1.0]])
    if dims == 2:
        angles = 2 * np.pi * np.arange(count) / count
        return np.stack([np.cos(angles), np.sin(angles)], axis=1)
    from scipy.special import ndtri

    # Roberts' additive sequence has low discrepancy in any dimension, and needs no seed.
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (dims + 1))
    half = ndtri(
        (0.5 + np.outer(np.arange(1, count // 2 + 1), ratio ** -np.arange(1.0, dims + 1))) % 1
    )
    half /= np.linalg.norm(half, axis=1, keepdims=True)
    return np.concatenate([half, -half])


def _ball_grid(size: int, dims: int) -> FloatArray:
    """Return `size` points: equally spaced spheres of equal count, and the rest at the centre."""
    spheres = (
        size // 2
        if dims == 1
        else max(1, math.isqrt(size // 2) // (dims - 1), min(20, math.isqrt(size // 4)))
    )
    per_sphere = size // max(spheres, 1) // 2 * 2
    radii = np.arange(1, spheres + 1) / (spheres + 1)
    shells = (radii[:, None, None] * _directions(per_sphere, dims)).reshape(-1, dims)
    return np.concatenate([shells, np.zeros((size - len(shells), dims))])


class CenterOutwardRanks(PointMap):
    """The optimal map from a sample to a regular grid on the unit ball.

    `transform` gives each row's place in the ball. Its length is the row's rank: about that share
    of the sample is more central. Rows are matched by squared distance in their own units, so
    standardise columns that are not comparable.
    """

    def __init__(self) -> None:
        pass

    def fit(self, x: Any, sample_weight: Any = None) -> Self:
        """Match the rows of `x` to a grid with as many points as there are distinct rows."""
        points, names = as_points(x, "x")
        if len(points) == 0:
            raise InputError("x is empty; at least one row is needed")
        sample = WeightedPoints.of(points, x, sample_weight, ("x", "sample_weight")).canonical()
        size, dims = sample.points.shape
        grid = WeightedPoints(_ball_grid(size, dims), np.ones(size)).canonical()
        from_ball = EmpiricalMap()
        to_ball = EmpiricalMap()._fit_samples(sample, grid, names, from_ball)
        return self._adopt({"to_ball": to_ball._fitted, "from_ball": from_ball._fitted})

    def ranks(self, x: Any) -> FloatArray:
        """Return each row's rank, from 0 at the centre to nearly 1 at the edge."""
        return np.asarray(np.linalg.norm(self._apply(self._as_rows(x)[0]), axis=1))

    def quantiles(self, places: Any) -> FloatArray:
        """Return the points at some places in the unit ball; its centre gives the median."""
        self._require_fitted()
        return self._from_ball.transform(places)

    def _apply(self, points: FloatArray) -> FloatArray:
        return self._to_ball._apply(points)

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._to_ball = EmpiricalMap()._adopt(fitted["to_ball"])
        self._from_ball = EmpiricalMap()._adopt(fitted["from_ball"])
        self._restore_names(self._to_ball.feature_names_, self._to_ball._width)
