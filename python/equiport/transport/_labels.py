"""From compositions back to labels, meeting given shares while changing as few labels as possible."""

from typing import Any, Self

import numpy as np

from equiport import simplex
from equiport._inputs import (
    FloatArray,
    Label,
    as_attributes,
    as_count,
    as_label,
    as_row_weights,
    as_weights,
    check_same_rows,
)
from equiport._inputs.matrices import as_points
from equiport._keys import Keys, number_keys, row_keys, text_keys, uniforms
from equiport._model import Model
from equiport._partitions import by_partition
from equiport.errors import InputError
from equiport.transport._samples import stored_array
from equiport.transport._solve import solve

_LEAST_SHARE = 1e-12
# Enough to split equal compositions, and too little to matter otherwise.
_JITTER = 1e-3
_ENTROPY = 1e-7
# With more rows than this for each class, every so many of them are solved first.
_ROWS_PER_CLASS, _STRIDE = 150, 8


def relabel(own: Any, before: FloatArray, after: FloatArray, draws: FloatArray) -> Any:
    """Couple each row's two compositions (classes x rows) so that its label is kept most often.

    If `own` follows `before`, the result follows `after`.
    """
    rows = np.arange(len(own))
    keep = np.minimum(after[own, rows] / np.maximum(before[own, rows], 1e-300), 1)
    gains = np.cumsum(np.maximum(after - before, 0), axis=0)
    place = (draws - keep) / np.maximum(1 - keep, 1e-300) * gains[-1]
    return np.where(
        (draws < keep) | (gains[-1] <= 0),
        own,
        np.minimum((gains <= place).sum(axis=0), len(gains) - 1),
    )


def _costs(compositions: FloatArray, own: Any, keys: Keys, seed: int) -> FloatArray:
    classes = compositions.shape[1]
    jitter = np.stack([uniforms(keys, f"{seed} label {k}") for k in range(classes)], axis=1)
    costs = _JITTER * jitter - np.log(np.maximum(compositions, _LEAST_SHARE))
    # No chain of exchanges among the classes can repay one more change of label.
    return costs if own is None else costs + 30.0 * classes * (np.arange(classes) != own[:, None])


def fit_offsets(
    compositions: FloatArray,
    own: Any,
    keys: Keys,
    weights: FloatArray,
    shares: FloatArray,
    seed: int,
) -> FloatArray:
    """Return the potentials of the classes in the cheapest labelling that meets `shares`."""
    costs = _costs(compositions, own, keys, seed)
    return _potentials(costs, weights, shares / shares.sum()) - 1e9 * (shares == 0)


def _potentials(costs: FloatArray, weights: FloatArray, shares: FloatArray) -> FloatArray:
    masses, (rows, classes) = weights / weights.sum(), costs.shape
    if rows > _ROWS_PER_CLASS * classes and classes > 1 and shares.all():
        # A sample's potentials settle the rows that are far from a boundary, which is then checked.
        reduced = costs - _potentials(costs[::_STRIDE], weights[::_STRIDE], shares)
        best, margins = _choices(reduced)
        open_share = min(4 * (_STRIDE * classes / rows) ** 0.5, 0.4)
        settled = margins > np.quantile(margins, open_share)
        left = shares - np.bincount(best[settled], masses[settled], classes)
        if left.min() > 0 and settled.any():
            found = _solved(costs[~settled], masses[~settled], left)
            chosen, margins = _choices(costs[settled] - found)
            if (chosen == best[settled]).all() and margins.min() > 100 * _ENTROPY:
                return found
    return _solved(costs, masses, shares)


def _choices(reduced: FloatArray) -> tuple[Any, FloatArray]:
    """Return each row's best class, and its lead over the next."""
    least = np.partition(reduced, 1, axis=1)
    return reduced.argmin(axis=1), least[:, 1] - least[:, 0]


def _solved(costs: FloatArray, masses: FloatArray, shares: FloatArray) -> FloatArray:
    # Exact potentials would leave some rows on a boundary; a little entropy moves them off it.
    return solve(
        costs, masses / masses.sum(), shares / shares.sum(), reg=_ENTROPY, tol=1e-7
    ).potentials[1]


def choose_labels(
    compositions: FloatArray, own: Any, keys: Keys, offsets: FloatArray, seed: int
) -> Any:
    reduced = _costs(compositions, own, keys, seed) - offsets
    # The plan splits a few rows between classes; rounding must not decide where those go.
    return (reduced <= reduced.min(axis=1, keepdims=True) + 1e-9).argmax(axis=1)


class LabelMap(Model):
    """Turn compositions into labels that have given shares.

    The most likely label would not have them. Among the labellings that do, this keeps the most of
    the rows' own `labels`, and then prefers likely classes. Equal rows are told apart by `ids`.

    Parameters
    ----------
    shares
        `{class: share}`, in the order of the compositions' columns.
    """

    def __init__(self, shares: dict[Any, float], *, seed: int = 0) -> None:
        self.shares = shares
        self.seed = seed

    def fit(
        self, compositions: Any, labels: Any = None, sample_weight: Any = None, *, ids: Any = None
    ) -> Self:
        """Learn the offset for each class that makes these rows meet the shares."""
        classes = [as_label(label) for label in self.shares]
        shares, seed = (
            as_weights(list(self.shares.values()), "shares"),
            as_count(self.seed, "seed", 0),
        )
        points, own, keys = _as_rows(compositions, labels, ids, classes)
        weights = as_row_weights(
            sample_weight, "sample_weight", ("compositions", compositions, len(points))
        )
        used = weights > 0
        offsets = fit_offsets(
            points[used],
            None if own is None else own[used],
            keys[used],
            weights[used],
            shares,
            seed,
        )
        return self._adopt(
            {"classes": classes, "offsets": offsets, "seed": seed, "has_labels": labels is not None}
        )

    @by_partition
    def transform(self, compositions: Any, labels: Any = None, *, ids: Any = None) -> Any:
        """Return each row's label."""
        self._require_fitted()
        if (labels is not None) != self._has_labels:
            raise InputError("labels must be given to both fit and transform, or to neither")
        chosen = choose_labels(
            *_as_rows(compositions, labels, ids, self.classes_), self._offsets, self._seed
        )
        return np.array(self.classes_, dtype=object)[chosen]

    def _restore(self, fitted: dict[str, Any]) -> None:
        self.classes_: list[Label] = list(fitted["classes"])
        self._offsets = stored_array(fitted["offsets"], len(self.classes_))
        self._seed, self._has_labels = int(fitted["seed"]), bool(fitted["has_labels"])

    def __getstate__(self) -> dict[str, Any]:
        # JSON would turn the classes into text.
        pairs = [[as_label(label), float(share)] for label, share in self.shares.items()]
        return {"params": {"shares": pairs, "seed": self.seed}, "fitted": self._fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(
            state | {"params": state["params"] | {"shares": dict(state["params"]["shares"])}}
        )


def _as_rows(
    compositions: Any, labels: Any, ids: Any, classes: list[Label]
) -> tuple[FloatArray, Any, Keys]:
    points = simplex.closure(as_points(compositions, "compositions").values, name="compositions")
    if points.shape[1] != len(classes):
        raise InputError(
            f"compositions has {points.shape[1]} columns but shares has {len(classes)} classes"
        )
    arguments, own = [("compositions", compositions, len(points))], None
    columns = [number_keys(np.ascontiguousarray(column)) for column in points.T]
    if labels is not None:
        grouping = as_attributes(labels)[0]
        if unknown := [label for label in grouping.labels if label not in classes]:
            raise InputError(f"labels has {unknown[0]!r}, which is not in shares; add it")
        own = np.array([classes.index(label) for label in grouping.labels], dtype=np.int64)[
            grouping.codes
        ]
        arguments.append(("labels", labels, len(own)))
    if ids is not None:
        columns = [text_keys(map(str, np.asarray(ids).tolist()))]
        arguments.append(("ids", ids, len(columns[0])))
    check_same_rows(*arguments)
    return points, own, row_keys(columns, len(points))
