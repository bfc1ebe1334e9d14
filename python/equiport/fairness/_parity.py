"""The nearest prices that are independent of given features, by Newton's method on the dual.

A row with features d sees the price y at `y + d . shift(y)` (see thresholds.rs). The shifts maximise a
concave function whose gradient is the covariance of the features with each stretch of the price axis.
"""

import numpy as np

from equiport import _core
from equiport._inputs import FloatArray
from equiport._runtime import notify
from equiport.errors import ConvergenceError

# The cost of a change of shift from one knot to the next, against a curvature of about 1 in all.
_SMOOTHING = 5e-3
_MAX_PASSES = 500
_TOLERANCE = 1e-11


class _Dual:
    """The unknowns are one shift for the constant feature, and one at every knot for each other."""

    def __init__(
        self, scores: FloatArray, features: FloatArray, weights: FloatArray, knots: FloatArray
    ) -> None:
        self._rows = scores, features.reshape(-1), weights
        self._knots, self._count = knots, features.shape[1]
        self._mean_excess = float(weights @ (scores - knots[0]))
        identity = np.eye(len(knots))
        # From the shifts at the knots to the segments' centres and widths.
        self._to_segments = np.stack(
            [(identity[1:] + identity[:-1]) / 2, np.diff(identity, axis=0)]
        )
        roughness = _SMOOTHING * self._to_segments[1].T @ self._to_segments[1]
        self._penalty = np.kron(np.eye(self._count), roughness)
        self.passes = 0

    def shifts(self, unknowns: FloatArray) -> FloatArray:
        return np.r_[np.full(len(self._knots) - 1, unknowns[0]), unknowns]

    def _reduced(self, array: FloatArray) -> FloatArray:
        size = len(self._knots)
        return np.concatenate([array[:size].sum(axis=0, keepdims=True), array[size:]])

    def derivatives(self, unknowns: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the gradient, and minus the Hessian."""
        self.passes += 1
        if self.passes > _MAX_PASSES:
            raise ConvergenceError(
                "the blind repair did not settle; the scores or probabilities take too few values"
            )
        shifts, count, segments = self.shifts(unknowns), self._count, len(self._knots) - 1
        first, second = _core.Thresholds(self._knots, shifts).moments(*self._rows)
        first = first.reshape(-1, count, 2)[:segments]
        second = second.reshape(-1, count, count, 3)[:segments][..., [[0, 1], [1, 2]]]
        gradient = np.einsum("sfp,psk->fk", first, self._to_segments).reshape(-1)
        curvature = np.zeros((count, len(self._knots), count, len(self._knots)))
        ends = self._to_segments[:, 0, :2]
        blocks, steps = np.einsum("sfgpq,pi,qj->ijsfg", second, ends, ends), np.arange(segments)
        for i, j in np.ndindex(2, 2):
            curvature[:, steps + i, :, steps + j] += blocks[i, j]
        gradient = self._reduced(gradient - self._penalty @ shifts)
        gradient[0] -= self._mean_excess
        curvature = curvature.reshape(self._penalty.shape) + self._penalty
        return gradient, self._reduced(self._reduced(curvature).T)


def fit_shifts(
    scores: FloatArray, features: FloatArray, weights: FloatArray, knots: FloatArray
) -> FloatArray:
    """Return each feature's shift at each knot, feature after feature.

    `weights` add up to 1. The first feature is 1, and the others have mean 0 and unit covariance.
    """
    dual, span = _Dual(scores, features, weights, knots), knots[-1] - knots[0]
    deviations = scores - weights @ scores
    tolerance = _TOLERANCE * (weights @ np.abs(deviations)) + 1e-14 * (span + np.abs(knots).max())
    unknowns = np.zeros(1 + (features.shape[1] - 1) * len(knots))
    gradient, curvature = dual.derivatives(unknowns)
    start = np.abs(gradient).max()
    while (size := np.abs(gradient).max()) > tolerance:
        notify("fitting the blind repair", max(np.log(start / size) / np.log(start / tolerance), 0))
        step = np.linalg.solve(curvature + 1e-10 * np.eye(len(gradient)), gradient)
        step *= min(1, span / np.abs(step).max())
        # The dual is concave, so a step is short enough once its slope has not turned far down.
        while True:
            rise = gradient @ step
            trial = dual.derivatives(unknowns + step)
            if (fall := -trial[0] @ step) <= 0.25 * rise or np.abs(trial[0]).max() <= tolerance:
                break
            step *= np.clip(rise / (rise + fall), 0.1, 0.7)
        unknowns, (gradient, curvature) = unknowns + step, trial
    return dual.shifts(unknowns)
