"""Each row's probability of belonging to each group."""

from collections.abc import Sequence

import numpy as np

from equiport import _core
from equiport._inputs.matrices import PointSet, as_points
from equiport._inputs.numbers import locate
from equiport.errors import InputError

# Published probabilities are often rounded to two decimals.
_ROUNDING = 0.005


def as_probabilities(
    group_proba: object, rows: int, wanted: Sequence[str] | None = None
) -> PointSet:
    """Convert a column for each group, or one for the second of two. Rows are scaled to total 1."""
    values, names = as_points(group_proba, "group_proba", wanted)
    if rows == 1 and values.shape[1] == 1 and names is None:
        values = values.reshape(1, -1)
    low, high = _core.bounds(values.reshape(-1))
    if low < 0 or high > 1 + 1e-6:
        index = int(np.argmax((values < 0) | (values > 1 + 1e-6)))
        raise InputError(
            f"group_proba holds {values.flat[index]:g} at {locate(index, values.shape)}; "
            "probabilities lie between 0 and 1"
        )
    if values.shape[1] == 1:
        second = np.minimum(values[:, 0], 1)
        return PointSet(_core.interleaved([1 - second, second]).reshape(-1, 2), names)
    totals = sum(values.T[1:], values.T[0])
    slack, (low, high) = _ROUNDING * values.shape[1] + 1e-9, _core.bounds(totals)
    if low < max(1 - slack, 0.5) or high > 1 + slack:
        row = int(np.argmax(np.abs(totals - 1) > min(slack, 0.5)))
        raise InputError(
            f"group_proba adds up to {totals[row]:g} at index {row}, not to 1; "
            "pass a column for every group"
        )
    return PointSet(_core.shares(values).reshape(values.shape), names)
