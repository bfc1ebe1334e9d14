"""What every transport map shares."""

from typing import Any

import numpy as np

from equiport._inputs import FloatArray, as_real
from equiport._inputs.matrices import as_points
from equiport._model import Model
from equiport._partitions import by_partition
from equiport.errors import InputError
from equiport.transport._samples import as_stored_names


class PointMap(Model):
    """A map from points to points with the same coordinates.

    Attributes
    ----------
    feature_names_
        The columns fitted, if they had names. They are picked by name from any later frame.
    """

    feature_names_: list[str] | None = None
    _width: int

    @by_partition
    def transform(self, x: Any) -> FloatArray:
        """Return the image of each row, which does not depend on the other rows."""
        points, shape = self._as_rows(x)
        return self._apply(points).reshape(shape)

    @by_partition
    def interpolate(self, x: Any, t: float) -> FloatArray:
        """Return the points a share `t` of the way from each row to its image."""
        share = as_real(t, "t", 0, 1)
        points, shape = self._as_rows(x)
        return ((1 - share) * points + share * self._apply(points)).reshape(shape)

    def _rehearse(self) -> None:
        self._apply(np.full((1, self._width), np.pi))

    def _result_names(self, rows: Any) -> list[Any]:
        return self.feature_names_ or list(rows.columns)

    def _apply(self, points: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _as_rows(self, x: Any) -> tuple[FloatArray, tuple[int, ...]]:
        """Return `x` as a matrix, and the shape for the result: flat if `x` is."""
        self._require_fitted()
        points = as_points(x, "x", self.feature_names_)
        values, flat = points.values, points.names is None and np.ndim(x) < 2
        if flat and len(values) in (0, self._width):
            values = values.reshape(-1, self._width)
        if values.shape[1] != self._width:
            raise InputError(
                f"x has {values.shape[1]} column(s), but the map was fitted with {self._width}; "
                "pass the same features"
            )
        return values, (-1,) if flat else values.shape

    def _restore_names(self, names: Any, width: int) -> None:
        if names is not None and len(names) != width:
            raise InputError("there is not one name for each column")
        self.feature_names_, self._width = as_stored_names(names), width
