import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import equiport as eq
import oracles


@given(oracles.portfolios(), oracles.portfolios(), st.sampled_from([1, 2, 3]))
def test_distance_matches_exact_fractions(first, second, p):
    (x, _, a), (y, _, b) = first, second
    power = oracles.wasserstein_power(oracles.steps(x, a), oracles.steps(y, b), p)
    assert eq.wasserstein_1d(x, y, a, b, p=p) == pytest.approx(float(power) ** (1 / p), rel=1e-12)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.standard_cauchy(n),
        lambda rng, n: np.sort(rng.lognormal(0, 4, n)),
        lambda rng, n: rng.integers(0, 40, n),
        lambda rng, n: rng.integers(0, 20_000, n),
        lambda rng, n: np.r_[np.zeros(n - 5000), rng.gamma(2, size=5000)],
        lambda rng, n: np.r_[np.zeros(n // 2), rng.gamma(2, size=n - n // 2)],
        lambda rng, n: 1e9 + rng.random(n),
    ],
)
def test_distance_matches_scipy_and_pot_on_large_samples(rng, draw):
    x, y = draw(rng, 135_000), draw(rng, 200_000)
    a, b = rng.random(len(x)), rng.random(len(y))
    expected = stats.wasserstein_distance(x, y, a, b)
    assert eq.wasserstein_1d(x, y, a, b) == pytest.approx(expected, rel=1e-8)
    expected = ot.wasserstein_1d(x * 1.0, y * 1.0, a / a.sum(), b / b.sum(), p=2)
    assert eq.wasserstein_1d(x, y, a, b, p=2) ** 2 == pytest.approx(expected, rel=1e-6)


def test_a_sample_is_at_distance_zero_from_itself_in_any_unit_of_weight(rng):
    x, weights = rng.normal(size=1000), rng.random(1000)
    assert eq.wasserstein_1d(x, x, weights, weights * 365.25, p=4) == 0


def test_high_powers_neither_overflow_nor_underflow():
    assert eq.wasserstein_1d([0], [1e9], p=200) == pytest.approx(1e9)
    assert eq.wasserstein_1d([0], [1e-9], p=200) == pytest.approx(1e-9)


@pytest.mark.parametrize("p", [0.5, np.inf, np.nan])
def test_p_must_give_a_distance(p):
    with pytest.raises(ValueError, match="p must"):
        eq.wasserstein_1d([0], [1], p=p)


@given(oracles.portfolios())
def test_quantiles_match_numpy_in_any_unit_of_weight(portfolio):
    x, _, weights = portfolio
    levels = np.arange(17) / 16
    expected = np.quantile(np.repeat(x, weights), levels, method="inverted_cdf")
    assert eq.weighted_quantile(x, levels, np.array(weights) / 10).tolist() == expected.tolist()


@given(oracles.portfolios(), oracles.portfolios())
def test_quantile_map_matches_exact_fractions(first, second):
    (x, _, a), (y, _, b) = first, second
    source, target = oracles.steps(x, a), oracles.steps(y, b)
    expected = [float(oracles.mean_over_ranks(source, target, value)) for value in x]
    np.testing.assert_allclose(eq.QuantileMap().fit(x, y, a, b).transform(x), expected, atol=1e-12)


def test_quantile_map_pairs_order_statistics_exactly(rng):
    x, y = np.sort(rng.normal(size=10_000)), np.sort(rng.lognormal(size=10_000))
    np.testing.assert_array_equal(eq.QuantileMap().fit(x, y).transform(x), y)


def test_quantile_map_tends_to_the_gaussian_closed_form_even_beyond_the_data(rng):
    fitted = eq.QuantileMap().fit(rng.normal(1, 2, 400_000), rng.normal(-3, 5, 300_000))
    x = np.linspace(-3, 5, 50)
    np.testing.assert_allclose(fitted.transform(x), -3 + 2.5 * (x - 1), atol=0.1)
    assert np.diff(fitted.transform([100, 101])) == pytest.approx(2.5, rel=0.01)
