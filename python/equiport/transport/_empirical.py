"""The map that an optimal plan defines on samples, extended to new rows by its potentials."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from equiport import _core
from equiport._inputs import FloatArray
from equiport.transport._entropic import DEFAULT_TOL, as_accuracy
from equiport.transport._map import PointMap
from equiport.transport._samples import WeightedPoints, as_source_and_target, stored_array
from equiport.transport._solve import require_room_for_points, solve_points

# A row this close to a fitted one, in standard deviations of each column, is that row: it may
# have been through single precision or a text file.
_SAME_ROW = 1e-5
_BLOCK_ROWS = 1 << 17


def _spreads(sample: WeightedPoints) -> FloatArray:
    return np.asarray(np.sqrt(sample.weights @ (sample.points - sample.mean()) ** 2))


def _nonzero(scales: FloatArray) -> FloatArray:
    return np.where(scales > 0, scales, 1.0)


class EmpiricalMap(PointMap):
    """Send each row to the mean of where the optimal plan for squared distance takes its mass.

    An exact plan is the gradient of a convex potential. A new row gets the image of the fitted row
    whose tangent to that potential is highest there, so the whole map stays monotone. An entropic
    plan's potentials give a smooth map directly. Either way, images lie in the target's convex hull.

    Parameters
    ----------
    reg
        None for the exact plan, or the entropic regularisation, in the unit of squared distance.
    standardize
        Measure each column in its standard deviation within the two samples. Without this, the
        columns with the largest numbers decide the matching.

    Attributes
    ----------
    cost_
        The plan's mean squared distance, in standardised units if `standardize`.
    """

    def __init__(self, reg: float | None = None, *, standardize: bool = False) -> None:
        self.reg = reg
        self.standardize = standardize

    def fit(
        self, source: Any, target: Any, source_weight: Any = None, target_weight: Any = None
    ) -> Self:
        """Solve transport from `source` to `target`. Each side's weights are divided by their total."""
        first, second, names = as_source_and_target(source, target, source_weight, target_weight)
        return self._fit_samples(first.canonical(), second.canonical(), names)

    def _fit_samples(
        self,
        source: WeightedPoints,
        target: WeightedPoints,
        names: list[str] | None,
        inverse: Self | None = None,
    ) -> Self:
        """Fit on canonical samples. An exact plan can also fit the `inverse` map."""
        scale = np.ones(source.points.shape[1])
        if self.standardize:
            scale = _nonzero(np.sqrt((_spreads(source) ** 2 + _spreads(target) ** 2) / 2))
        # Moving either sample changes no plan, and centred points lose the fewest digits.
        centres = np.array([source.mean(), target.mean()])
        x, y = (source.points - centres[0]) / scale, (target.points - centres[1]) / scale
        shift = (centres[0] - centres[1]) / scale
        fitted: dict[str, Any] = {"feature_names": names, "scale": scale, "centres": centres}
        if self.reg is None:
            coupling = solve_points(x, y, source.weights, target.weights)
            plan, (f, g) = coupling.plan.tocoo(), coupling.potentials
            fitted["cost"] = float(coupling.cost + shift @ shift)
            if inverse is not None:
                exact = _exact_state(WeightedPoints(y, target.weights), source.points, plan.T, g)
                inverse._adopt(
                    fitted | {"feature_names": None, "centres": centres[::-1], "exact": exact}
                )
            fitted["exact"] = _exact_state(
                WeightedPoints(x, source.weights), target.points, plan, f
            )
            return self._adopt(fitted)
        reg, tol = as_accuracy(self.reg, DEFAULT_TOL)
        require_room_for_points(x, y, entropic=True)
        (bases, logs), (cost, _) = _core.sinkhorn_points(
            [x, y], source.weights, target.weights, "sqeuclidean", reg, tol
        )
        entropic = {
            "targets": y,
            "bases": bases[1],
            "logs": logs[1] + np.log(target.weights),
            "reg": reg,
        }
        return self._adopt(fitted | {"entropic": entropic, "cost": float(cost + shift @ shift)})

    def _apply(self, points: FloatArray) -> FloatArray:
        images = np.empty_like(points)
        for start in range(0, len(points), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            centred = (points[block] - self._centres[0]) / self._scale
            if isinstance(self._map, _ExactMap):
                images[block] = self._map.apply(centred)
            else:
                images[block] = (
                    self._map.apply(centred).reshape(centred.shape) * self._scale + self._centres[1]
                )
        return images

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._scale = stored_array(fitted["scale"], -1)
        width = len(self._scale)
        self._centres = stored_array(fitted["centres"], 2, width)
        self._map: _ExactMap | _core.SoftProjection
        if "exact" in fitted:
            self._map = _ExactMap(fitted["exact"], self._centres[1], self._scale)
        else:
            soft = fitted["entropic"]
            reg, _ = as_accuracy(soft["reg"], DEFAULT_TOL)
            targets = stored_array(soft["targets"], -1, width)
            self._map = _core.SoftProjection(targets, targets, soft["bases"], soft["logs"], reg)
        self.cost_ = float(fitted["cost"])
        self._restore_names(fitted["feature_names"], width)


def barycentric_images(plan: Any, targets: FloatArray) -> tuple[FloatArray, Any]:
    """Return the mean of each row's partners in a sparse plan, and whether it has any."""
    plan, rows = plan.tocoo(), plan.shape[0]
    # Each image is a first partner plus a mean offset, so a row with one partner gets it exactly.
    images, masses = np.zeros((rows, targets.shape[1])), np.bincount(plan.row, plan.data, rows)
    images[plan.row] = targets[plan.col]
    offsets = (targets[plan.col] - images[plan.row]) * (plan.data / masses[plan.row])[:, None]
    np.add.at(images, plan.row, offsets)
    return images, masses > 0


def _exact_state(
    source: WeightedPoints, targets: FloatArray, plan: Any, potentials: FloatArray
) -> dict[str, Any]:
    # Rows whose weight is too small for the solver to see are left to count as new ones.
    images, placed = barycentric_images(plan, targets)
    return {
        "sources": source.points[placed],
        "images": images[placed],
        "potentials": potentials[placed],
        "spreads": _nonzero(_spreads(source)),
    }


class _ExactMap:
    def __init__(self, state: dict[str, Any], target_centre: FloatArray, scale: FloatArray) -> None:
        sources = stored_array(state["sources"], -1, len(scale))
        self._images = stored_array(state["images"], *sources.shape)
        self._spreads = stored_array(state["spreads"], len(scale))
        self._fitted_rows = _core.PowerDiagram(sources / self._spreads, np.zeros(len(sources)))
        # The highest tangent is that of the nearest image, in a power diagram with these weights.
        slopes = (self._images - target_centre) / scale
        weights = ((sources - slopes) ** 2).sum(axis=1) - stored_array(
            state["potentials"], len(sources)
        )
        self._sites = slopes, weights

    @cached_property
    def _tangents(self) -> _core.PowerDiagram:
        return _core.PowerDiagram(*self._sites)

    def apply(self, points: FloatArray) -> FloatArray:
        # At a fitted row several tangents meet, so the row is recognised instead.
        rows = self._fitted_rows.locate(points / self._spreads, _SAME_ROW**2)
        if (new := rows < 0).any():
            rows[new] = self._tangents.locate(points[new], np.inf)
        return self._images[rows]
