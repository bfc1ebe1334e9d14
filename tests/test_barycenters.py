import numpy as np
import ot
import pytest
from hypothesis import given

import equiport as eq
import oracles


@given(oracles.portfolios())
def test_on_the_line_matches_exact_fractions(portfolio):
    scores, groups, weights = map(np.array, portfolio)
    parts = oracles.by_group(scores, groups, weights)
    result = eq.barycenter_1d(
        [scores[groups == g] for g in parts],
        [float(share) for _, share in parts.values()],
        sample_weights=[weights[groups == g] / 10 for g in parts],
    )
    expected = np.array(oracles.barycenter(parts), dtype=float)
    np.testing.assert_allclose(np.c_[result.support, result.masses.cumsum()], expected, atol=1e-12)
    assert result.cost == pytest.approx(
        eq.price_of_fairness(scores, groups, sample_weight=weights), abs=1e-11
    )


def test_gaussians_agree_with_pot(rng):
    means, factors, shares = (
        rng.normal(size=(3, 4)),
        rng.normal(size=(3, 4, 6)),
        np.array([0.2, 0.3, 0.5]),
    )
    covs = factors @ factors.transpose(0, 2, 1)
    mean, cov = ot.gaussian.bures_wasserstein_barycenter(means, covs, shares, eps=1e-13)
    result = eq.barycenter_gaussian(means, covs, 10 * shares)
    np.testing.assert_allclose(result.mean, mean)
    np.testing.assert_allclose(result.cov, cov, atol=1e-8)


def test_two_gaussians_meet_half_way_in_any_units():
    units = np.outer([1e-5, 1e7], [1e-5, 1e7])
    covs = np.array([[[1, 0.8], [0.8, 1]], [[3, -1], [-1, 2]]]) * units
    half = (np.eye(2) + eq.GaussianMap.from_moments([0, 0], covs[0], [0, 0], covs[1]).matrix_) / 2
    np.testing.assert_allclose(
        eq.barycenter_gaussian(np.zeros((2, 2)), covs).cov, half @ covs[0] @ half
    )


def test_scaled_copies_of_a_cloud_average(rng):
    cloud = rng.normal(size=(300, 3))
    result = eq.barycenter_points([cloud, rng.permutation(3 * cloud + 4)], [3, 1])
    assert eq.solve_points(result.support, 1.5 * cloud + 1).cost < 1e-20
    assert result.cost == pytest.approx(3 / 16 * eq.solve_points(cloud, 3 * cloud + 4).cost)


def test_clouds_do_as_well_as_pot(rng):
    clouds = [rng.gamma(k + 1, size=(90 + 20 * k, 2)) for k in range(3)]
    masses = [np.full(len(cloud), 1 / len(cloud)) for cloud in clouds]
    support = ot.lp.free_support_barycenter(clouds, masses, clouds[0][:60])
    theirs = np.mean([eq.solve_points(support, cloud).cost for cloud in clouds])
    assert eq.barycenter_points(clouds, size=60).cost < 1.01 * theirs


@pytest.mark.parametrize("barycenter", [eq.barycenter_1d, eq.barycenter_points])
def test_bad_input_is_named(barycenter):
    with pytest.raises(ValueError, match=r"samples\[1\] holds NaN"):
        barycenter([[1, 2], [np.nan]])
    with pytest.raises(ValueError, match="shares has 1"):
        barycenter([[1], [2]], [1])
    with pytest.raises(ValueError, match="empty"):
        barycenter([])
