import mpmath
import numpy as np
import ot
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import chi

import equiport as eq


def random_covariance(rng, scales, rank=None):
    factor = rng.normal(size=(len(scales), rank or len(scales) + 3)) * np.array(scales)[:, None]
    return factor @ factor.T


def precise_matrix(source, target):
    def root(matrix):
        values, vectors = mpmath.eigsy(matrix)
        return vectors * mpmath.diag([mpmath.sqrt(max(v, 0)) for v in values]) * vectors.T

    with mpmath.workdps(120):
        half = root(mpmath.matrix(source.tolist()))
        matrix = half**-1 * root(half * mpmath.matrix(target.tolist()) * half) * half**-1
        return np.array(matrix.tolist(), dtype=float)


def test_gaussian_map_is_accurate_in_any_units(rng):
    for _ in range(40):
        scales = 10 ** rng.uniform(-6, 9, rng.integers(1, 6))
        other_scales = scales * 10 ** rng.uniform(-2, 2, len(scales))
        source, target = random_covariance(rng, scales), random_covariance(rng, other_scales)
        zero = np.zeros(len(scales))
        matrix = eq.GaussianMap.from_moments(zero, source, zero, target).matrix_
        np.testing.assert_array_equal(matrix, matrix.T)
        in_deviations = (matrix - precise_matrix(source, target)) * scales / other_scales[:, None]
        assert abs(in_deviations).max() < 1e-10


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_gaussian_map_to_a_singular_target(rng, rank):
    scales = np.array([1e-4, 1e6, 1, 30])
    source = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4)) * scales
    target = rng.normal(size=(400, rank)) @ rng.normal(size=(rank, 4)) * scales
    target[:, 2] = 7.1
    moved = eq.GaussianMap().fit(source, target).transform(source) / scales
    np.testing.assert_allclose(
        np.cov(moved.T, ddof=0), np.cov((target / scales).T, ddof=0), atol=1e-10
    )
    np.testing.assert_allclose(moved.mean(axis=0), (target / scales).mean(axis=0), atol=1e-10)


def test_gaussian_map_to_a_point(rng):
    moved = eq.GaussianMap().fit(rng.normal(size=(9, 2)), [[1, 2]]).transform([5, 5])
    assert moved.tolist() == [1, 2]


def test_a_singular_source_names_its_columns(rng):
    data = pd.DataFrame(
        rng.normal(size=(200, 3)) * [1e6, 1, 1e-4], columns=["value", "age", "rate"]
    )
    with pytest.raises(
        ValueError, match=r"rank 3 of 4\): columns 'value', 'rate', 'sum' are collinear"
    ):
        eq.GaussianMap().fit(*[data.assign(sum=data.value + 1e9 * data.rate)] * 2)
    with pytest.raises(ValueError, match="column 'age' is constant"):
        eq.GaussianMap().fit(data.assign(age=0.1), data)


def test_gaussian_distance_and_map_agree_with_pot(rng):
    m0, m1 = rng.normal(size=(2, 4))
    s0, s1 = (random_covariance(rng, np.ones(4)) for _ in range(2))
    fitted = eq.GaussianMap.from_moments(m0, s0, m1, s1)
    matrix, offset = ot.gaussian.bures_wasserstein_mapping(m0, m1, s0, s1)
    np.testing.assert_allclose(fitted.matrix_, matrix, atol=1e-10)
    np.testing.assert_allclose(fitted.offset_, offset, atol=1e-10)
    assert fitted.distance_ == pytest.approx(ot.gaussian.bures_wasserstein_distance(m0, m1, s0, s1))
    assert eq.wasserstein_gaussian(m0, s0, m0, s0) < 1e-13
    assert eq.wasserstein_gaussian(
        [0, 0], np.diag([9, 0]), [0, 0], np.diag([0, 16])
    ) == pytest.approx(5)


def test_a_covariance_must_be_one():
    with pytest.raises(ValueError, match="target covariance is not positive semidefinite"):
        eq.GaussianMap.from_moments([0, 0], np.eye(2), [0, 0], [[1, 2], [2, 1]])


@pytest.mark.parametrize("make", [eq.QuantileMap, eq.GaussianMap, eq.EmpiricalMap])
def test_interpolation_follows_the_geodesic(rng, make):
    x = rng.normal(size=200)
    fitted = make().fit(x, 3 * x + 8)
    np.testing.assert_allclose(fitted.interpolate(x, 0.25), 1.5 * x + 2, atol=1e-12)
    with pytest.raises(ValueError, match="t must be between"):
        fitted.interpolate(x, 2)


@pytest.mark.parametrize("reg", [None, 0.3])
def test_empirical_map_is_the_barycentric_projection(rng, reg):
    x, y = rng.normal(size=(120, 3)), rng.normal(2, 1.5, (170, 3))
    a, b = rng.random(120), 40 * rng.random(170)
    masses, cost = (a / a.sum(), b / b.sum()), ot.dist(x, y)
    plan = (
        ot.sinkhorn(*masses, cost, reg, stopThr=1e-14, numItermax=10**5)
        if reg
        else ot.emd(*masses, cost)
    )
    fitted = eq.EmpiricalMap(reg).fit(x, y, a, b)
    np.testing.assert_allclose(fitted.transform(x), plan @ y / masses[0][:, None], atol=1e-7)
    np.testing.assert_allclose(
        fitted.transform(x.astype(np.float32)), fitted.transform(x), atol=1e-5
    )
    assert fitted.cost_ == pytest.approx((plan * cost).sum())


@pytest.mark.parametrize("reg", [None, 0.3])
def test_empirical_map_is_monotone_and_finite_everywhere(rng, reg):
    x = rng.normal(size=(400, 2))
    fitted = eq.EmpiricalMap(reg).fit(x, rng.lognormal(size=(500, 2)))
    probes = np.r_[x, rng.normal(0, 2, (600, 2))]
    images = fitted.transform(probes)
    assert ((probes[:, None] - probes) * (images[:, None] - images)).sum(axis=2).min() > -1e-9
    far = fitted.transform([[1e7, 0], [0, 0], [1e100, -1e100]])
    np.testing.assert_array_equal(far[1], fitted.transform([0, 0]))
    assert far[0, 0] == pytest.approx(images[:, 0].max(), rel=0.5)
    assert np.isfinite(far).all()


def test_ties_between_tangents_do_not_depend_on_the_batch(rng):
    x, y = rng.integers(0, 30, (2, 3000, 2)) * 2.0
    fitted = eq.EmpiricalMap().fit(np.r_[x, -x], np.r_[y, -y])
    probes = rng.integers(-60, 60, (5000, 2)) * 1.0
    singly = [fitted.transform(probe) for probe in probes[:1500]]
    np.testing.assert_array_equal(fitted.transform(probes)[:1500], singly)


def test_empirical_map_tends_to_the_closed_form(rng):
    truth = eq.GaussianMap.from_moments(
        [0, 0], [[1, 0.5], [0.5, 1]], [2, -1], [[2, -0.6], [-0.6, 1]]
    )

    def draw(count):
        return rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], count)

    new = draw(5000)
    errors = []
    for count in (200, 2000, 20_000):
        fitted = eq.EmpiricalMap().fit(draw(count), truth.transform(draw(count)))
        errors.append(np.sqrt(np.mean((fitted.transform(new) - truth.transform(new)) ** 2)))
    assert errors[0] > 1.5 * errors[1] > 3 * errors[2]
    assert errors[2] < 0.06


def test_standardising_makes_units_immaterial_and_frames_match_by_name(rng):
    x, y, new = rng.normal([[[0]], [[1]], [[0]]], size=(3, 300, 2))
    expected = eq.EmpiricalMap(standardize=True).fit(x, y).transform(x)
    source = pd.DataFrame({"age": x[:, 0], "value": 1e6 * x[:, 1]})
    target = pl.DataFrame({"value": 1e6 * y[:, 1], "age": y[:, 0]})
    fitted = eq.EmpiricalMap(standardize=True).fit(source, target)
    moved = fitted.transform(source.assign(name="x")[["value", "name", "age"]])
    np.testing.assert_allclose(moved / [1, 1e6], expected, atol=1e-9)
    with pytest.raises(ValueError, match="fitted with 2"):
        fitted.transform(new[:, :1])


def test_a_row_of_vanishing_weight_is_mapped_like_a_new_one(rng):
    x, y = rng.normal(size=(2, 200, 2))
    fitted = eq.EmpiricalMap().fit(x, y + 5, np.r_[1e-30, np.ones(199)])
    assert np.linalg.norm(fitted.transform(x[0]) - x[0] - 5) < 1.5


def test_law_school_exact_plan(shared):
    data = pd.read_csv(shared / "data" / "law_school.csv")
    black, white = (data.loc[data.race == race, ["UGPA", "LSAT"]] for race in ("Black", "White"))
    moved = eq.EmpiricalMap().fit(black, white).transform(black)
    aware = expit(-5.004967 + 1.228233 + moved @ [0.499737, 0.059558])
    aware -= expit(-5.004967 + black.to_numpy() @ [0.499737, 0.059558])
    unaware = expit(-4.558633 + moved @ [0.570397, 0.072937])
    unaware -= expit(-4.558633 + black.to_numpy() @ [0.570397, 0.072937])
    assert (aware.mean(), unaware.mean()) == pytest.approx((0.3727, 0.1821), abs=1e-4)


def test_ranks_on_a_line_are_distances_from_the_median():
    fitted = eq.CenterOutwardRanks().fit([5, 1, 100, 3, 4])
    np.testing.assert_allclose(
        fitted.transform([1, 3, 4, 5, 100]) * 3, [-2, -1, 0, 1, 2], atol=1e-12
    )
    assert fitted.quantiles([0]).tolist() == [4]


@pytest.mark.parametrize("dims", [2, 3])
def test_ranks_of_a_spherical_sample_follow_its_radii(rng, dims):
    x, new = rng.normal(size=(2, 6000, dims))
    fitted = eq.CenterOutwardRanks().fit(x)
    for rows in (x, new):
        assert abs(fitted.ranks(rows) - chi.cdf(np.linalg.norm(rows, axis=1), dims)).mean() < 0.04
    assert np.linalg.norm(fitted.quantiles(np.zeros(dims))) < 0.15
    off_centre = x[fitted.ranks(x) > 0]
    np.testing.assert_allclose(
        fitted.quantiles(fitted.transform(off_centre)), off_centre, atol=1e-7
    )


@pytest.mark.parametrize("size", [1, 2, 3, 7])
@pytest.mark.parametrize("dims", [1, 2, 5])
def test_ranks_of_tiny_samples(rng, size, dims):
    x = rng.normal(size=(size, dims))
    assert (eq.CenterOutwardRanks().fit(x).ranks(x) < 1).all()
