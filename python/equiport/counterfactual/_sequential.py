"""Counterfactual rows, by conditional transport along a causal graph."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from equiport._inputs import FloatArray, as_choice, as_count, as_label
from equiport._inputs.frames import Frame
from equiport._keys import Keys
from equiport._model import Model
from equiport._partitions import by_partition
from equiport._runtime import notify
from equiport.counterfactual._design import fit_basis
from equiport.counterfactual._diagnostics import diagnose_step
from equiport.counterfactual._estimators import as_estimator
from equiport.counterfactual._graph import as_names, as_parents, conditioning_sets
from equiport.counterfactual._parts import pack, unpack
from equiport.counterfactual._steps import Step
from equiport.counterfactual._variables import Rows, Variable, frame_keys
from equiport.errors import InputError
from equiport.transport._samples import as_stored_names
from equiport.transport._simplex_map import SIMPLEX_METHODS

if TYPE_CHECKING:
    import pandas as pd

_BASIS_ROWS = 100_000
_REHEARSED_ROWS = 64
# With fewer keys than this, each standing for many rows, random choices cannot meet any shares.
_FEWEST_KEYS = 20
_ROWS_PER_KEY = 10


class SequentialTransport(Model):
    """What each row would have been in the baseline group.

    In causal order, each descendant of the attribute keeps its rank given its parents, while the
    parents take their new values. Baseline rows and other columns stay as they are.

    Parameters
    ----------
    graph
        `{child: [parents]}`, a named adjacency matrix (row causes column), a networkx DiGraph, or a
        list of names in which each depends on all before it.
    sensitive, baseline
        The attribute's column, and the group to move to.
    resolving
        Nodes that keep their values.
    estimator
        "auto", "kernel", "linear", a scikit-learn regressor or classifier, or a dict of them by node.
    confounded
        Pairs of nodes that share a hidden cause.
    categories
        How unordered categories move: "conditional" on the transported parents, or through a
        `SimplexMap` of this method.
    kinds
        `{column: "categorical"}` for numbers that are codes, or ordered types whose order means nothing.
    id_column, seed
        What random choices within ties are keyed on. By default, all the columns fitted.

    Attributes
    ----------
    sensitive_
        The attribute's column.
    moved_
        The columns that can change, in causal order, each with those it is conditioned on.
    """

    def __init__(
        self,
        graph: Any,
        sensitive: str,
        baseline: Any,
        resolving: Sequence[str] = (),
        estimator: Any = "auto",
        *,
        confounded: Sequence[Sequence[str]] = (),
        categories: str = "conditional",
        kinds: Mapping[str, str] | None = None,
        id_column: str | Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        self.graph = graph
        self.sensitive = sensitive
        self.baseline = baseline
        self.resolving = resolving
        self.estimator = estimator
        self.confounded = confounded
        self.categories = categories
        self.kinds = kinds
        self.id_column = id_column
        self.seed = seed

    def fit(self, data: Any, sample_weight: Any = None) -> Self:
        """Learn each moving node's law given its parents, in every group."""
        frame, parents, sensitive = Frame(data), as_parents(self.graph), str(self.sensitive)
        moving = conditioning_sets(
            parents, sensitive, as_names(self.resolving), map(as_names, self.confounded)
        )
        categories = as_choice(self.categories, "categories", ("conditional", *SIMPLEX_METHODS))
        kinds = {**(self.kinds or {}), sensitive: "categorical"}
        choices = (
            self.estimator
            if isinstance(self.estimator, Mapping)
            else dict.fromkeys(moving, self.estimator)
        )
        plain_columns = [name for name in frame.names if frame.holds(name) != "collections"]
        key_names = plain_columns if self.id_column is None else as_names(self.id_column)
        named: dict[str, Any] = {
            "graph": parents,
            "kinds": kinds,
            "estimator": choices,
            "id_column": key_names,
        }
        for role, names in named.items():
            if unknown := [name for name in names if name not in frame.names]:
                raise InputError(
                    f"{role} names {unknown[0]!r}, which is not a column of data {frame.names}"
                )
        weights = frame.weights(sample_weight)
        names = [
            sensitive,
            *sorted(
                {*moving, *(name for given in moving.values() for name in given)} - {sensitive}
            ),
        ]
        variables = [Variable.of(frame, name, kinds.get(name), weights > 0) for name in names]
        values = np.array([variable.read(frame, weights > 0) for variable in variables])
        levels = variables[0].levels or []
        if as_label(self.baseline) not in levels:
            raise InputError(
                f"baseline is {self.baseline!r}, but column {sensitive!r} has the groups {levels}"
            )
        if len(levels) < 2:
            raise InputError(f"column {sensitive!r} has only the baseline group; another is needed")
        baseline = levels.index(as_label(self.baseline))

        rows = Rows.of(values[:, weights > 0], weights[weights > 0])
        sample = rows.values[:, :_BASIS_ROWS], rows.weights[:_BASIS_ROWS]
        bases = [
            fit_basis(x, sample[1], ordered=variable.ordered)
            for variable, x in zip(variables, sample[0], strict=True)
        ]
        steps = []
        for done, (node, given) in enumerate(moving.items()):
            notify(f"fitting {node}", done / len(moving))
            estimator = as_estimator(choices.get(node, "auto"), has_parents=given != [sensitive])
            positions = [names.index(name) for name in given]
            steps.append(
                Step.fit(
                    rows,
                    variables,
                    bases,
                    names.index(node),
                    positions,
                    baseline,
                    estimator,
                    categories,
                )
            )
        if not any(step.is_random for step in steps):
            key_names = []
        elif len(rows.weights) < 50 * _FEWEST_KEYS:
            _require_distinct_keys(
                frame_keys(frame, key_names)[(values[0] != baseline) & (weights > 0)]
            )
        in_baseline = rows.values[:, rows.values[0] == baseline]
        return self._adopt(
            {
                "variables": pack(variables),
                "steps": pack(steps),
                "baseline": baseline,
                "key_names": key_names,
                "seed": as_count(self.seed, "seed", 0),
                "baseline_values": [
                    np.array([x.min(), x.max()]) if v.ordered else np.unique(x)
                    for v, x in zip(variables, in_baseline, strict=True)
                ],
            }
        )

    @by_partition
    def transform(self, data: Any) -> Any:
        """Return the same kind of frame, with every row as it would have been in the baseline group."""
        frame, _, after = self._transported(data)
        return self._as_frame(frame, after, [0, *(step.node for step in self._steps)])

    def fit_transform(self, data: Any, sample_weight: Any = None) -> Any:
        """Fit, and return the counterfactuals of the same rows."""
        return self.fit(data, sample_weight).transform(data)

    def diagnose(self, data: Any, sample_weight: Any = None) -> "pd.DataFrame":
        """Return, for each moving node, how well its conditional fits `data`, ideally held-out rows.

        `loss` is the pinball loss at the quartiles (the Brier score for categories), and `skill` the
        share of it that conditioning removes. `miscalibration` is the largest gap between predicted
        and actual shares below a decile, in either group or either half of a parent.
        `outside_support` is the share of the moving rows' weight that `outside_support` flags.
        """
        import pandas as pd

        frame, before, after = self._transported(data)
        weights = frame.weights(sample_weight)
        rows = Rows.of(before[:, weights > 0], weights[weights > 0])
        rows = Rows._make(array[..., :_BASIS_ROWS] for array in rows)
        moving = weights * (before[0] != self._baseline)
        table = [
            diagnose_step(step, rows, self._baseline)
            | {
                "outside_support": self._is_outside(step, before, after)
                @ moving
                / (moving.sum() or 1)
            }
            for step in self._steps
        ]
        return pd.DataFrame(table, index=pd.Index(list(self.moved_), name="node"))

    def outside_support(self, data: Any) -> "pd.DataFrame":
        """Flag, for each row and moving node, a counterfactual that rests on extrapolation.

        That is so where the node's new value, or a parent's, is beyond all those of the baseline group.
        """
        import pandas as pd

        _, before, after = self._transported(data)
        flags = {
            name: self._is_outside(step, before, after)
            for name, step in zip(self.moved_, self._steps, strict=True)
        }
        return pd.DataFrame(flags, index=getattr(data, "index", None))

    def _is_outside(self, step: Step, before: FloatArray, after: FloatArray) -> Any:
        outside = np.zeros(before.shape[1], dtype=bool)
        for index in (step.node, *step.parents):
            seen, x = self._baseline_values[index], after[index]
            outside |= (
                (x < seen[0]) | (x > seen[-1])
                if self._variables[index].ordered
                else ~np.isin(x, seen)
            )
        return outside & (before[0] != self._baseline)

    def _transported(self, data: Any) -> tuple[Frame, FloatArray, FloatArray]:
        self._require_fitted()
        frame = Frame(data)
        before = np.array([variable.read(frame) for variable in self._variables])
        if absent := [name for name in self._key_names if name not in frame.names]:
            raise InputError(
                f"data has no column {absent[0]!r}, which random choices are keyed on; "
                "pass it, or fit with id_column"
            )
        return frame, before, self._moved(before, frame_keys(frame, self._key_names))

    def _moved(self, before: FloatArray, keys: Keys) -> FloatArray:
        after = before.copy()
        after[0] = self._baseline
        for done, (name, step) in enumerate(zip(self.moved_, self._steps, strict=True)):
            notify(f"moving {name}", done / len(self._steps))
            step.move(before, after, keys, f"{self._seed} {name}")
        return after

    def _rehearse(self) -> None:
        as_stored_names([*self._key_names, *(variable.name for variable in self._variables)])
        groups, rng = len(self._variables[0].levels or ()), np.random.default_rng(0)
        if any(len(step.models) not in (1, groups) for step in self._steps):
            raise ValueError("a node lacks a model for some group")
        rows = np.arange(_REHEARSED_ROWS + groups)
        before = np.empty((len(self._variables), len(rows)))
        for values, variable, seen in zip(
            before, self._variables, self._baseline_values, strict=True
        ):
            if variable.levels is None:
                values[:] = rng.uniform(seen[0], seen[1], len(rows))
            elif len(set(variable.levels)) < len(variable.levels):
                raise ValueError(f"a level of {variable.name!r} is repeated")
            else:
                values[:] = rng.permutation(rows) % len(variable.levels)
        for variable, values in zip(
            self._variables, self._moved(before, rows.astype(np.uint64)), strict=True
        ):
            possible = (
                np.isfinite(values)
                if variable.levels is None
                else np.isin(values, range(len(variable.levels)))
            )
            if not possible.all():
                raise ValueError(f"it gives impossible values of {variable.name!r}")

    def _as_frame(self, frame: Frame, values: FloatArray, changed: Sequence[int]) -> Any:
        return frame.replaced(
            {self._variables[k].name: (values[k], self._variables[k].levels) for k in changed}
        )

    def _restore(self, fitted: dict[str, Any]) -> None:
        self._variables: list[Variable] = unpack(fitted["variables"])
        self._steps: list[Step] = unpack(fitted["steps"])
        self._baseline, self._seed = int(fitted["baseline"]), int(fitted["seed"])
        self._key_names, self._baseline_values = (
            list(fitted["key_names"]),
            fitted["baseline_values"],
        )
        names = [variable.name for variable in self._variables]
        self.sensitive_ = names[0]
        self.moved_ = {
            names[s.node]: [names[k] for k in [0] * (len(s.models) > 1) + s.parents]
            for s in self._steps
        }

    def __getstate__(self) -> dict[str, Any]:
        plain = {
            "graph": as_parents(self.graph),
            "baseline": as_label(self.baseline),
            "resolving": as_names(self.resolving),
        }
        return {"params": self.get_params() | plain, "fitted": self._fitted}


def _require_distinct_keys(keys: Any) -> None:
    counts = np.unique(keys, return_counts=True)[1]
    if len(counts) < _FEWEST_KEYS and len(keys) > _ROWS_PER_KEY * len(counts):
        raise InputError(
            f"the {len(keys):,} rows to move are copies of only {len(counts)}, and equal rows get equal "
            "results, so the baseline's shares cannot be met; add a column of row ids"
        )
