import itertools

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import equiport as eq
from equiport.errors import InfeasibleError
from transport_checks import random_costs, random_shape


def check_assignment(seed, largest):
    rng = np.random.default_rng(seed)
    cost = random_costs(rng, random_shape(rng, largest))
    if rng.random() < 0.2:
        cost[np.isinf(cost)] = 1e18
    maximize = bool(rng.integers(2))
    cost = -cost if maximize else cost
    try:
        result = eq.assignment(cost, maximize=maximize)
    except InfeasibleError as error:
        tall = cost.shape[0] > cost.shape[1]
        stranded, usable = (error.columns, error.rows) if tall else (error.rows, error.columns)
    else:
        rows, cols = linear_sum_assignment(cost, maximize)
        assert len(set(result.cols)) == len(result.rows) == len(rows)
        assert (np.diff(result.rows) > 0).all()
        assert result.cost == pytest.approx(cost[result.rows, result.cols].sum(), 1e-12, 1e-11)
        assert result.cost == pytest.approx(cost[rows, cols].sum(), 1e-10, 1e-10)
        return
    assert len(stranded) > len(usable)
    assert set(np.nonzero(np.isfinite(cost.T if tall else cost)[stranded])[1]) <= set(usable)


@pytest.mark.parametrize(("largest", "count"), [(6, 500), (80, 200), (800, 70)])
def test_random_problems_agree_with_scipy(largest, count):
    for seed in range(count):
        check_assignment(seed, largest)


def test_brute_force(rng):
    for _ in range(200):
        cost = rng.normal(size=(rng.integers(1, 5), 5))
        rows = range(len(cost))
        best = min(itertools.permutations(range(5), len(cost)), key=lambda p: cost[rows, p].sum())
        assert tuple(eq.assignment(cost).cols) == best


@pytest.mark.parametrize(
    "shape", [(4, 4), (3, 7), (7, 3), (700, 700), (450, 700), (700, 450), (0, 3)]
)
def test_a_constant_matrix_gives_the_identity(shape):
    result = eq.assignment(np.full(shape, 7))
    assert result.rows.tolist() == result.cols.tolist() == list(range(min(shape)))


@pytest.mark.parametrize("size", [5, 500])
def test_bad_values_are_named_wherever_they_are(size):
    for row, column in [(0, 0), (size - 1, size - 1), (size - 1, 2), (3, size // 2)]:
        for value, maximize in [(np.nan, False), (-np.inf, False), (np.inf, True)]:
            cost = np.ones((size, size))
            cost[row, column] = value
            with pytest.raises(ValueError, match=f"row {row}, column {column};"):
                eq.assignment(cost, maximize=maximize)


@pytest.mark.parametrize("size", [5, 500])
def test_rows_that_compete_for_one_column_are_named(rng, size):
    cost = rng.random((size, size))
    cost[[1, 3], 1:] = np.inf
    with pytest.raises(InfeasibleError, match="rows 1 and 3 can only use column 0;"):
        eq.assignment(cost)
    with pytest.raises(InfeasibleError, match="columns 1 and 3 can only use row 0;"):
        eq.assignment(cost[:-1].T)
