"""What every repair and map promises, whatever it computes."""

import multiprocessing
import pickle
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import equiport as eq


@dataclass
class Subject:
    """How to fit and apply one kind of model, given a matrix of numbers, groups and weights."""

    make: Callable
    fit: Callable
    apply: Callable
    rows: int = 60_000
    tolerance: float = 1e-9


def two_samples(columns):
    def fit(model, x, groups, weights):
        source, target = groups == 0, groups != 0
        return model.fit(x[source, columns], x[target, columns], weights[source], weights[target])

    return {"fit": fit, "apply": lambda model, x, groups: model.transform(x[:, columns])}


def two_attributes(x, groups):
    return {"group": groups, "large": x[:, 2] > 1}


def shares(x):
    return x / x.sum(axis=1, keepdims=True)


def sequential(estimator):
    def frame(x, groups):
        columns = {"s": groups, "x": x[:, 0], "count": x[:, 1].round(), "z": x[:, 2]}
        return pd.DataFrame(columns)

    return Subject(
        lambda: eq.SequentialTransport(["s", "x", "count", "z"], "s", 0, estimator=estimator),
        lambda model, x, groups, weights: model.fit(frame(x, groups), weights),
        lambda model, x, groups: model.transform(frame(x, groups)),
        rows=4000,
        tolerance=1e-6,
    )


SUBJECTS = {
    "FairScore": Subject(
        lambda: eq.FairScore(0.1),
        lambda model, x, groups, weights: model.fit(x[:, 0], groups, weights),
        lambda model, x, groups: model.transform(x[:, 0], groups),
        rows=120_000,
    ),
    "FairScore, refined": Subject(
        lambda: eq.FairScore([0, 0.3], family="gamma", max_change=0.2, max_knots=2000),
        lambda model, x, groups, weights: model.fit(x[:, :2], two_attributes(x, groups), weights),
        lambda model, x, groups: model.transform(x[:, :2], two_attributes(x, groups)),
        tolerance=1e-6,
    ),
    "FairScore, split ties": Subject(
        lambda: eq.FairScore(ties="split"),
        lambda model, x, groups, weights: model.fit(x[:, 0].round(), groups, weights),
        lambda model, x, groups: model.transform(
            x[:, 0].round(), groups, ids=np.nan_to_num(x[:, 1])
        ),
        rows=5000,
    ),
    "BlindScore": Subject(
        lambda: eq.BlindScore(0.1),
        lambda model, x, groups, weights: model.fit(x[:, 0], shares(x), weights),
        lambda model, x, groups: model.transform(x[:, 0], shares(x)),
        tolerance=1e-7,
    ),
    "LabelMap": Subject(
        lambda: eq.LabelMap({0: 0.2, 1: 0.5, 2: 0.3}),
        lambda model, x, groups, weights: model.fit(x, groups, weights),
        lambda model, x, groups: model.transform(x, groups).astype(int),
        rows=2000,
    ),
    "QuantileMap": Subject(eq.QuantileMap, **two_samples(0)),
    "GaussianMap": Subject(eq.GaussianMap, **two_samples(slice(None))),
    "EmpiricalMap": Subject(
        lambda: eq.EmpiricalMap(standardize=True), **two_samples(slice(None)), rows=5000
    ),
    "EmpiricalMap, entropic": Subject(
        lambda: eq.EmpiricalMap(0.05), **two_samples(slice(None)), rows=2000, tolerance=1e-7
    ),
    "SimplexMap": Subject(eq.SimplexMap, **two_samples(slice(None))),
    "SimplexMap, Dirichlet": Subject(
        lambda: eq.SimplexMap("dirichlet"), **two_samples(slice(None)), rows=1500
    ),
    "SequentialTransport": sequential("auto"),
    "SequentialTransport, kernel": sequential("kernel"),
    "CenterOutwardRanks": Subject(
        eq.CenterOutwardRanks,
        lambda model, x, groups, weights: model.fit(x, weights),
        lambda model, x, groups: model.transform(x),
        rows=2000,
    ),
}


class Trial:
    def __init__(self, subject):
        rng = np.random.default_rng(5)
        self.subject = subject
        self.groups = rng.integers(0, 3, subject.rows)
        self.x = rng.lognormal(0.2 * self.groups[:, None], 0.4, (subject.rows, 3))
        self.x[:, 1] += self.x[:, 0]
        self.weights = rng.integers(0, 4, subject.rows).astype(float)
        for array in (self.x, self.groups, self.weights):
            array.flags.writeable = False
        self.model = self.fit()
        self.expected = self.apply(self.model)

    def fit(self, rows=slice(None), weights=None):
        weights = self.weights if weights is None else weights
        return self.subject.fit(self.subject.make(), self.x[rows], self.groups[rows], weights[rows])

    def apply(self, model, rows=slice(None)):
        return np.asarray(self.subject.apply(model, self.x[rows], self.groups[rows]))

    def assert_same(self, model):
        np.testing.assert_array_equal(self.apply(model), self.expected)

    def assert_close(self, model):
        tolerance = self.subject.tolerance
        np.testing.assert_allclose(self.apply(model), self.expected, tolerance, tolerance)


@pytest.fixture(scope="module", params=SUBJECTS)
def trial(request):
    return Trial(SUBJECTS[request.param])


def test_a_row_alone_gets_exactly_its_result_in_a_batch(trial, rng):
    order = rng.permutation(len(trial.x))
    np.testing.assert_array_equal(trial.apply(trial.model, order), trial.expected[order])
    for row in order[:40]:
        np.testing.assert_array_equal(trial.apply(trial.model, [row])[0], trial.expected[row])


@pytest.mark.parametrize("count", [1, 3])
def test_the_thread_count_changes_nothing(trial, threads, count):
    threads(count)
    assert eq.get_num_threads() == count
    trial.assert_same(trial.fit())


def test_whole_weights_are_repeated_rows_in_any_order(trial, rng):
    repeated = np.repeat(np.arange(len(trial.x)), trial.weights.astype(int))
    trial.assert_close(trial.fit(rng.permutation(repeated), np.ones(len(trial.x))))


@pytest.mark.parametrize("unit", [1e-9 / 3, 365.25])
def test_the_unit_of_weight_is_immaterial(trial, unit):
    trial.assert_close(trial.fit(weights=trial.weights * unit))


def test_negative_weights_and_missing_values_raise(trial):
    with pytest.raises(ValueError, match="negative weight"):
        trial.fit(weights=trial.weights - 1)
    x = trial.x[:5].copy()
    x[3] = np.nan
    with pytest.raises(ValueError, match=r"(NaN|missing).* (index|row) 3"):
        trial.subject.apply(trial.model, x, trial.groups[:5])


def test_saving_and_pickling_change_nothing(trial, tmp_path):
    trial.model.save(tmp_path / "model")
    loaded = eq.load(tmp_path / "model")
    assert type(loaded) is type(trial.model)
    trial.assert_same(loaded)
    trial.assert_same(pickle.loads(pickle.dumps(trial.model)))
    buffers = []
    stream = pickle.dumps(trial.model, 5, buffer_callback=buffers.append)
    misaligned = [memoryview(b"x" + bytes(buffer.raw()))[1:] for buffer in buffers]
    trial.assert_same(pickle.loads(stream, buffers=misaligned))


def test_an_unfitted_model_says_so(trial, tmp_path):
    with pytest.raises(eq.errors.NotFittedError):
        trial.apply(pickle.loads(pickle.dumps(trial.subject.make())))
    with pytest.raises(eq.errors.NotFittedError):
        trial.subject.make().save(tmp_path / "model")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit(trial):
    child = multiprocessing.get_context("fork").Process(
        target=lambda: trial.assert_same(trial.fit())
    )
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
