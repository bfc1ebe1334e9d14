"""The graph's columns as numbers, and the distinct weighted rows that every fit works on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from equiport._inputs import FloatArray, Label, as_choice
from equiport._inputs.frames import Frame
from equiport._inputs.numbers import checked_bounds
from equiport._keys import Keys, number_keys, row_keys, text_keys
from equiport.counterfactual._parts import part
from equiport.errors import InputError, TooLargeError
from equiport.transport._samples import rounded

MAX_LEVELS = 500
KINDS = ("number", "ordered", "categorical")


@part
class Variable:
    """A column. One with `levels` is held as positions among them."""

    name: str
    ordered: bool
    levels: list[Label] | None

    @staticmethod
    def of(frame: Frame, name: str, kind: str | None, used: Any) -> "Variable":
        kind = kind and as_choice(kind, f"kinds[{name!r}]", KINDS)
        if kind == "number" or (kind != "categorical" and frame.holds(name) != "labels"):
            return Variable(name, True, None)
        codes, labels = frame.labels(name)
        seen = {labels[code] for code in np.flatnonzero(np.bincount(codes[used]))} - {None}
        if len(seen) > MAX_LEVELS:
            raise TooLargeError(
                f"column {name!r} has {len(seen):,} levels, and the limit is {MAX_LEVELS}; "
                "group them, or convert the column to numbers or dates"
            )
        order = frame.level_order(name)
        if kind == "ordered" and order is None:
            raise InputError(
                f"the levels of column {name!r} have no order; make it an ordered categorical"
            )
        by_value: list[Any] = sorted(seen, key=lambda label: (isinstance(label, str), label))
        levels = by_value if order is None else [level for level in order if level in seen]
        return Variable(name, order is not None and kind != "categorical", levels)

    def read(self, frame: Frame, used: Any = None) -> FloatArray:
        """Return the column; only `used` rows need have a known level."""
        where = f"data (column {self.name!r})"
        if self.levels is None:
            values = frame.numbers(self.name)
            checked_bounds(values, where, None)
            return values
        codes, labels = frame.labels(self.name)
        positions: dict[Any, int] = {level: position for position, level in enumerate(self.levels)}
        table = np.array(
            [positions.get(label, -2 if label is None else -1) for label in labels], dtype=float
        )
        values = table[codes]
        if (bad := (values < 0) if used is None else (values < -1) | ((values < 0) & used)).any():
            row = int(np.argmax(bad))
            if (label := labels[codes[row]]) is None:
                raise InputError(
                    f"{where} has a missing value at index {row}; fill it in or drop the row"
                )
            raise InputError(
                f"{where} has {label!r} at index {row}, which was not present at fit "
                f"(fitted: {self.levels!r:.200}); correct it, or fit on rows that include it"
            )
        return np.asarray(values)


def frame_keys(frame: Frame, names: Sequence[str]) -> Keys:
    """Key each row on its values, whatever library or numeric type holds them."""

    def column_keys(name: str) -> Keys:
        if frame.holds(name) != "labels":
            values = frame.numbers(name)
            if not (np.abs(values) >= 2**53).any() or frame.holds(name) == "times":
                return number_keys(values)
            exact = text_keys(
                map(str, np.asarray(frame.column(name)).tolist())
            )  # long policy numbers
            return np.where(np.abs(values) >= 2**53, exact, number_keys(values))
        codes, labels = frame.labels(name)
        return np.asarray(text_keys(map(str, labels))[codes])

    return row_keys(map(column_keys, sorted(names)), frame.rows)


class Rows(NamedTuple):
    """Distinct rows in a scrambled but fixed order, so that the first of them are a fair sample.

    `values` has one row for each variable. `weights` are in the unit of one observation.
    """

    values: FloatArray
    weights: FloatArray
    keys: Keys

    @classmethod
    def of(cls, values: FloatArray, weights: FloatArray) -> "Rows":
        keys = row_keys(map(number_keys, values), len(weights))
        order = np.argsort(keys)
        firsts = np.flatnonzero(np.r_[True, np.diff(keys[order]) > 0])
        merged, distinct = np.add.reduceat(weights[order], firsts), values[:, order[firsts]]
        merged = rounded(merged / merged.max(), bits=36)
        return cls(distinct, merged / _observation_weight(distinct, merged), keys[order[firsts]])


def _observation_weight(values: FloatArray, weights: FloatArray) -> float:
    """Judge the weight of one observation, which sets how much the fits smooth.

    Counting rows would make a weight of 2 differ from the row twice, so it is inferred.
    """
    sample = values[:, :20_000]
    levels = np.array([len(np.unique(column)) for column in sample], dtype=float)
    if levels.max() >= sample.shape[1] / 2:
        return float(weights @ weights / weights.sum())  # no row repeats by chance: Kish's measure
    # The rarest combinations are single observations, unless nearly all combinations occur.
    filled = min(1.0, float(np.exp(np.log(len(weights)) - np.log(levels).sum())))
    return float(np.quantile(weights, 0.1) / (1 + 100 * filled**4))
