import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import equiport as eq
import oracles


@given(
    st.one_of(
        oracles.portfolios(), oracles.portfolios(groups=14, rows=40).filter(lambda p: len(p[0]) > 9)
    )
)
def test_measures_match_exact_fractions(portfolio):
    scores, groups, weights = portfolio
    pooled = oracles.steps(scores, weights)
    parts = [d for d, _ in oracles.by_group(scores, groups, weights).values()]
    gaps = np.array(
        [[oracles.cdf(d, v) - oracles.cdf(pooled, v) for v, _ in pooled] for d in parts]
    )

    def check(expected, **options):
        measured = eq.unfairness(scores, groups, sample_weight=weights, **options)
        assert measured == pytest.approx(float(expected), abs=1e-11)

    for p in (1, 2, 3):
        check(max(oracles.wasserstein_power(d, pooled, p) for d in parts), p=p)
    check(abs(gaps).max(), metric="ks")
    check(abs(np.diff(gaps, prepend=0)).sum(axis=1).max() / 2, metric="tv")
    parity = max(abs(oracles.cdf(d, 3) - oracles.cdf(pooled, 3)) for d in parts)
    check(parity, metric="parity", threshold=3)


@given(oracles.portfolios())
def test_price_of_fairness_matches_exact_fractions(portfolio):
    scores, groups, weights = portfolio
    parts = oracles.by_group(scores, groups, weights)
    center = oracles.barycenter(parts)
    expected = sum(share * oracles.wasserstein_power(d, center, 2) for d, share in parts.values())
    measured = eq.price_of_fairness(scores, groups, sample_weight=weights)
    assert measured == pytest.approx(float(expected), abs=1e-11)


@pytest.mark.parametrize("p", [1, 2])
def test_many_groups_far_from_zero(rng, p):
    groups = rng.integers(0, 40, 30_000)
    scores, weights = 1e9 + rng.normal(groups / 40), rng.random(len(groups))
    distances = [
        eq.wasserstein_1d(scores[groups == g], scores, weights[groups == g], weights, p=p)
        for g in range(40)
    ]
    measured = eq.unfairness(scores, groups, sample_weight=weights, p=p)
    assert measured == pytest.approx(max(distances) ** p, rel=1e-9)


@pytest.mark.parametrize("metric", ["wasserstein", "ks", "tv", "parity"])
@pytest.mark.parametrize("scale", [1e-5, 0.3, 1, 1e9])
def test_no_measure_gives_disjoint_groups_the_all_clear(rng, metric, scale):
    groups = np.repeat([0, 1], 500)
    scores = scale * (groups + rng.random(1000)) / 2
    measured = eq.unfairness(scores, groups, metric=metric)
    assert measured / (scale / 2 if metric == "wasserstein" else 1) == pytest.approx(0.5, abs=0.03)


def test_total_variation_sees_scores_beside_a_heavy_tie(rng):
    scores = np.r_[rng.random(200), np.ones(9800)]
    groups = np.arange(10_000) < 5000
    assert eq.unfairness(scores, groups, metric="tv") == pytest.approx(0.02)


def test_several_attributes_sum_or_intersect(rng):
    first, second = rng.integers(0, 2, (2, 4000))
    scores = (first ^ second) + rng.normal(0, 0.01, 4000)
    both = np.c_[first, second]
    separately = eq.unfairness(scores, first) + eq.unfairness(scores, second)
    assert eq.unfairness(scores, both) == pytest.approx(separately)
    assert eq.unfairness(scores, both, intersection=True) == eq.unfairness(
        scores, 2 * first + second
    )


@pytest.mark.parametrize(
    "options",
    [{"metric": "kl"}, {"metric": "ks", "p": 2}, {"threshold": 1}, {"metric": "tv", "bins": 1}],
)
def test_options_that_do_not_apply_are_refused(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        eq.unfairness([1, 2], ["a", "b"], **options)


def test_audit_agrees_with_pandas_and_the_measures():
    data = eq.datasets.motor_portfolio(5000)
    arguments = {
        "scores": data.premium,
        "groups": data[["sex", "region"]],
        "sample_weight": data.exposure,
    }
    result = eq.audit(**arguments, outcome=data.claim_cost / data.exposure)
    for metric, value in result.unfairness.items():
        assert value == pytest.approx(eq.unfairness(**arguments, metric=metric))
    assert result.price_of_fairness == pytest.approx(eq.price_of_fairness(**arguments))
    sums = data.assign(earned=data.premium * data.exposure).groupby(["sex", "region"])
    sums = sums[["earned", "exposure", "claim_cost"]].sum()
    cells = result.by_group.query("attribute == 'sex x region'")
    assert cells.group.tolist() == sums.index.tolist()
    np.testing.assert_allclose(cells["mean"], sums.earned / sums.exposure)
    np.testing.assert_allclose(cells.actual_over_expected, sums.claim_cost / sums.earned)


@pytest.mark.parametrize(
    ("score", "figures"),
    [
        ("premium_gbm", [183.175686, 170.692116, 9.222275, 12.485185, 36.205976]),
        ("premium_tariff", [185.791000, 169.583667, 12.015587, 16.266792, 76.843210]),
    ],
)
def test_be_motor_reference_figures(be_motor, score, figures):
    arguments = {
        "scores": be_motor[score],
        "groups": be_motor.sex,
        "sample_weight": be_motor.exposure,
    }
    women, men = (part for _, part in be_motor.groupby("sex"))
    measured = [
        *eq.audit(**arguments).by_group["mean"],
        eq.unfairness(**arguments),
        eq.wasserstein_1d(women[score], men[score], women.exposure, men.exposure),
        eq.price_of_fairness(**arguments),
    ]
    np.testing.assert_allclose(measured, figures, atol=5e-7, rtol=0)
