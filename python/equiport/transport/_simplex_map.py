"""Transport of compositions."""

from typing import Any, Self

import numpy as np

from equiport import _core, simplex
from equiport._inputs import FloatArray, as_choice, as_real
from equiport.transport._empirical import barycentric_images
from equiport.transport._gaussian import Gaussian, GaussianMap, sample_gaussians
from equiport.transport._map import PointMap
from equiport.transport._samples import WeightedPoints, as_source_and_target, stored_array
from equiport.transport._solve import solve_points

# clr coordinates are the ilr ones rotated into one more dimension, so they give the same map.
_COORDINATES = {"ilr": "ilr", "clr": "ilr", "alr": "alr"}
SIMPLEX_METHODS = (*_COORDINATES, "dirichlet")
_SMALLEST_PART = 1e-50
_SAME_ROW = 1e-6
_BLOCK_PAIRS = 1 << 22


class SimplexMap(PointMap):
    """Transport rows of parts, such as class probabilities, within the simplex.

    Rows are divided by their totals. A zero part is given half the smallest share seen at the fit.

    Parameters
    ----------
    method
        "ilr", "clr" or "alr" for a Gaussian map on those log-ratios. "dirichlet" for the exact plan
        with cost log(mean(y / x)) - mean(log(y / x)): a fitted row goes to the mean of its partners,
        and a new row to the target row that the potentials choose.
    ddof
        As for `GaussianMap`.

    Attributes
    ----------
    cost_
        The mean Dirichlet cost, or the squared W_2 distance between the Gaussians.
    """

    def __init__(self, method: str = "ilr", *, ddof: int = 0) -> None:
        self.method = method
        self.ddof = ddof

    def fit(
        self, source: Any, target: Any, source_weight: Any = None, target_weight: Any = None
    ) -> Self:
        """Learn the map from the compositions of `source` to those of `target`."""
        method = as_choice(self.method, "method", SIMPLEX_METHODS)
        first, second, names = as_source_and_target(source, target, source_weight, target_weight)
        x, y = (
            simplex.closure(first.points, name="source"),
            simplex.closure(second.points, name="target"),
        )
        small = max(min(s.min() or s[s > 0].min() for s in (x, y)) / 2, _SMALLEST_PART)
        small = float(min(small, 0.01 / x.shape[1]))
        x, y = _positive(x, small), _positive(y, small)
        fitted = {"method": method, "small": small, "parts": x.shape[1], "feature_names": names}
        if method != "dirichlet":
            # Log-ratios are linear in the logarithms, and so are their moments.
            forward, _ = simplex._contrasts(_COORDINATES[method], x.shape[1])
            logs = first._replace(points=np.log(x, out=x)), second._replace(points=np.log(y, out=y))
            start, end = (
                Gaussian(g.mean @ forward, forward.T @ g.cov @ forward)
                for g in sample_gaussians(*logs, self.ddof)
            )
            gaussian = GaussianMap()._fit_moments(start, end, None)
            return self._adopt(
                fitted | {"gaussian": gaussian._fitted, "cost": gaussian.distance_**2}
            )
        (x, a), (y, b) = (
            WeightedPoints(x, first.weights).canonical(),
            WeightedPoints(y, second.weights).canonical(),
        )
        coupling = solve_points(x, y, a, b, metric="dirichlet")
        images, placed = barycentric_images(coupling.plan, y)
        exact = {
            "sources": x[placed],
            "images": images[placed],
            "targets": y,
            "potentials": coupling.potentials[1],
        }
        return self._adopt(fitted | exact | {"cost": coupling.cost})

    def interpolate(self, x: Any, t: float) -> FloatArray:
        """Return the compositions a share `t` of the way to each row's image, in Aitchison's geometry."""
        points, shape = self._as_rows(x)
        start, share = (
            _positive(simplex.closure(points, name="x"), self._small),
            as_real(t, "t", 0, 1),
        )
        return simplex.perturb(start ** (1 - share), self._apply(points) ** share).reshape(shape)

    def _apply(self, points: FloatArray) -> FloatArray:
        shares = _positive(simplex.closure(points, name="x"), self._small)
        if self._method != "dirichlet":
            logs = _core.affine_map(np.log(shares, out=shares), *self._between_logs)
            return simplex._from_logs(logs.reshape(shares.shape))
        rows = self._fitted_rows.locate(simplex.clr(shares), _SAME_ROW**2)
        images, new = self._images[rows], np.flatnonzero(rows < 0)
        # Less the target's potential, the cost is the logarithm of an inner product with 1 / x.
        zeros = np.zeros(self._width), np.zeros(len(self._targets))
        for block in np.array_split(new, len(new) * len(self._targets) // _BLOCK_PAIRS + 1):
            products = _core.affine_map(1 / shares[block], zeros[0], self._factors, zeros[1])
            images[block] = self._targets[products.reshape(-1, len(self._targets)).argmin(axis=1)]
        return images

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._method, self._small = (
            as_choice(fitted["method"], "method", SIMPLEX_METHODS),
            float(fitted["small"]),
        )
        self._restore_names(fitted["feature_names"], int(fitted["parts"]))
        self.cost_ = float(fitted["cost"])
        if self._method != "dirichlet":
            gaussian = GaussianMap()._adopt(fitted["gaussian"])
            forward, back = simplex._contrasts(_COORDINATES[self._method], self._width)
            matrix = np.ascontiguousarray(forward @ gaussian.matrix_ @ back)
            self._between_logs = gaussian._source_mean @ back, matrix, gaussian._target_mean @ back
            return
        sources = stored_array(fitted["sources"], -1, self._width)
        self._fitted_rows = _core.PowerDiagram(simplex.clr(sources), np.zeros(len(sources)))
        self._images = stored_array(fitted["images"], *sources.shape)
        self._targets = stored_array(fitted["targets"], -1, self._width)
        logs = simplex.clr(self._targets).T - stored_array(fitted["potentials"], len(self._targets))
        self._factors = np.ascontiguousarray(np.exp(logs - logs.max()))


def _positive(shares: FloatArray, small: float) -> FloatArray:
    if shares.size == 0 or shares.min() >= _SMALLEST_PART:
        return shares
    return simplex.replace_zeros(np.where(shares < _SMALLEST_PART, 0, shares), small)
