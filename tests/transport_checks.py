"""Independent checks of exact plans, and random problems of the kinds that break solvers."""

import numpy as np
from scipy import optimize, sparse


def assert_certified(coupling, cost, a, b, *, on_a_line=False):
    """A feasible plan and feasible potentials of equal value prove each other optimal."""
    cost, a, b = (np.asarray(array, dtype=float) for array in (cost, a, b))
    plan, (f, g), total = coupling.plan.tocoo(), coupling.potentials, a.sum()
    assert plan.shape == cost.shape
    assert plan.nnz < sum(cost.shape)
    assert (plan.data > 0).all()
    assert (a[plan.row] > 0).all()
    assert (b[plan.col] > 0).all()
    error = (abs(plan.sum(axis=1) - a).sum() + abs(plan.sum(axis=0) - b).sum()) / total
    assert error < 1e-12
    assert abs(coupling.marginal_error - error) < 1e-14

    terms = plan.data * cost[plan.row, plan.col]
    size, dual_size = abs(terms).sum(), a @ abs(f) + b @ abs(g)
    assert abs(coupling.cost - terms.sum()) <= 1e-13 * size
    rounding = 1e-14 * (abs(f)[:, None] + abs(g))
    if on_a_line:  # potentials are then running sums, and carry the rounding of earlier costs
        rounding += 1e-14 * (abs(f).max() + abs(g).max())
    assert (f[:, None] + g <= cost + rounding).all()
    tolerance = 1e-10 * size + 1e-13 * dual_size
    assert abs(coupling.cost - (a @ f + b @ g)) <= tolerance
    assert coupling.duality_gap <= tolerance


def linear_program(cost, a, b):
    """The optimum by HiGHS, or None if there is no plan. Costs must be of moderate size."""
    rows, columns = np.nonzero(np.isfinite(cost))
    if len(rows) == 0:
        return None
    pairs = np.arange(len(rows))
    sums = sparse.coo_array(
        (np.ones(2 * len(rows)), (np.r_[rows, len(a) + columns], np.r_[pairs, pairs])),
        shape=(len(a) + len(b), len(rows)),
    )
    total = a.sum()
    result = optimize.linprog(cost[rows, columns], A_eq=sums, b_eq=np.r_[a, b] * (1e3 / total))
    return result.fun * total / 1e3 if result.success else None


def random_masses(rng, shape):
    kind = rng.integers(5)
    draw = [
        np.ones,
        lambda n: rng.integers(0, 4, n) + (np.arange(n) == rng.integers(n)),
        lambda n: rng.random(n) + 0.01,
        lambda n: rng.lognormal(0, 2, n),
        lambda n: rng.integers(1, 10, n) / 10,
    ][kind]
    unit = rng.choice([1, 1, 1e-7, 3e8])
    a, b = draw(shape[0]), draw(shape[1])
    return a / a.sum() * unit, b / b.sum() * unit


def random_shape(rng, largest):
    shape = rng.integers(1, largest + 1, 2)
    if rng.random() < 0.3:
        shape[1] = shape[0]
    return tuple(shape)


def random_costs(rng, shape):
    """Costs of moderate size, perhaps with forbidden pairs."""
    x, y = rng.normal(size=(shape[0], 1, 2)), rng.normal(1, 1, (shape[1], 2))
    cost = [
        lambda: rng.random(shape),
        lambda: rng.normal(size=shape),
        lambda: rng.integers(0, rng.integers(1, 5), shape) * 1.0,
        lambda: ((x - y) ** 2).sum(axis=2),
        lambda: abs(x.round() - y.round()).sum(axis=2),
        lambda: x[..., 0] + y[:, 0],
        lambda: np.sort(x[..., 0], axis=0) * np.sort(y[:, 0]),
    ][rng.integers(7)]()
    if rng.random() < 0.4:
        cost[rng.random(shape) < rng.choice([0.05, 0.3, 0.7])] = np.inf
    return cost


def random_points(rng, shape):
    dims = rng.choice([1, 2, 2, 3, 7])
    kind = rng.integers(7)

    def draw(count, shift):
        points = rng.normal(shift, 1, (count, dims))
        return [
            lambda: points,
            points.round,
            lambda: rng.standard_cauchy((count, dims)),
            lambda: points + 1e9,
            lambda: points + 1e9 * shift,
            lambda: points + 1e9 * (np.arange(count) % 2)[:, None],
            lambda: points[:, :1] * np.arange(dims),
        ][kind]()

    x, y = draw(shape[0], 0), draw(shape[1], rng.choice([0, 1]))
    if shape[0] == shape[1] and rng.random() < 0.3:
        y = rng.permutation(x) + rng.choice([0, 1e-9]) * rng.normal(size=x.shape)
    unit = rng.choice([1, 1, 1e-40, 1e40])
    return x * unit, y * unit
