import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse, special
from sklearn.ensemble import HistGradientBoostingClassifier

import equiport as eq
from equiport.errors import InputError


def population(rng, rows, groups=2):
    """Scores, the true probabilities of the groups, and groups drawn from them."""
    x = rng.normal(size=(rows, groups + 1))
    probabilities = special.softmax(x[:, :groups] + np.linspace(0, 1, groups), axis=1)
    scores = np.exp(5 + 0.15 * x[:, 0] - 0.1 * x[:, 1] + (0.4 + 0.1 * np.tanh(x[:, 0])) * x[:, -1])
    labels = (rng.random((rows, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    return scores, probabilities, labels


def test_be_motor(be_motor):
    left_out = ["sex", "age_band", "split", "exposure"]
    features = be_motor.drop(columns=left_out).filter(regex="^(?!premium|claim|policy)")
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    train, calibration, test = (be_motor.split == part for part in ("train", "calibration", "test"))
    learner = HistGradientBoostingClassifier(random_state=0)
    learner.fit(features[train], be_motor.sex[train], be_motor.exposure[train])
    probabilities, scores, weights = (
        learner.predict_proba(features),
        be_motor.premium_gbm,
        be_motor.exposure,
    )
    model = eq.BlindScore().fit(
        scores[calibration], probabilities[calibration], weights[calibration]
    )
    prices, rows = model.transform(scores[test], probabilities[test]), be_motor[test]
    female, w = (rows.sex == "female").to_numpy(), rows.exposure.to_numpy()
    before, after = (
        eq.wasserstein_1d(x[female], x[~female], w[female], w[~female])
        for x in (scores[test], prices)
    )
    ratio = np.average(prices[female], weights=w[female]) / np.average(
        prices[~female], weights=w[~female]
    )
    move = np.average((prices - scores[test]) ** 2, weights=w) ** 0.5
    print(f"female/male {ratio:.4f}, W_1 {before:.2f} to {after:.2f}, RMS move {move:.1f}")
    assert abs(ratio - 1) < 0.01
    assert after < 0.15 * before
    assert move <= 25


@pytest.mark.parametrize("groups", [2, 3, 6])
def test_true_groups_gain_parity_on_new_rows(rng, groups):
    scores, probabilities, _ = population(rng, 100_000, groups)
    weights = rng.uniform(0.1, 1, len(scores))
    model = eq.BlindScore().fit(scores, probabilities, weights)
    prices = model.transform(scores, probabilities)
    means = (prices * weights) @ probabilities / (weights @ probabilities)
    np.testing.assert_allclose(means, np.average(scores, weights=weights), 1e-9)
    scores, probabilities, labels = population(rng, 600_000, groups)
    assert eq.unfairness(model.transform(scores, probabilities), labels) < 0.08 * eq.unfairness(
        scores, labels
    )


def test_the_move_is_as_small_as_a_linear_programme_finds(rng):
    scores, probabilities, _ = population(rng, 400)
    grid, tilt = (
        np.linspace(scores.min(), scores.max(), 120),
        probabilities[:, 0] - probabilities[:, 0].mean(),
    )
    constraints = sparse.vstack(
        [sparse.kron(sparse.eye(400), np.ones((1, 120))), sparse.kron(tilt[None], sparse.eye(120))]
    )
    costs = (scores[:, None] - grid) ** 2 / 400
    best = optimize.linprog(
        costs.ravel(), A_eq=constraints, b_eq=np.r_[np.ones(400), np.zeros(120)]
    ).fun
    cost = np.mean((eq.BlindScore().fit_transform(scores, probabilities) - scores) ** 2)
    assert 0.8 * best < cost <= best


def test_certain_groups_give_the_ordinary_repair_and_constant_ones_no_change(rng):
    scores, _, labels = population(rng, 50_000, 3)
    blind = eq.BlindScore().fit_transform(scores, np.eye(3)[labels])
    plain = eq.FairScore().fit_transform(scores, labels)
    assert np.abs(blind - plain).mean() < 0.03 * np.abs(plain - scores).mean()
    model = eq.BlindScore().fit(scores, np.tile([0.3, 0.7], (50_000, 1)))
    np.testing.assert_allclose(model.transform(scores, np.eye(2)[labels % 2]), scores, 1e-9)
    assert model.explained_ == 0


def test_prices_rise_with_the_score_without_steps(rng):
    model = eq.BlindScore().fit(*population(rng, 50_000)[:2])
    for chance in (0.2, 0.5, 0.9):
        sweep = np.linspace(50, 500, 20_000)
        slopes = np.diff(model.transform(sweep, np.full(20_000, chance))) / np.diff(sweep)
        assert 0.3 < slopes.min() < slopes.max() < 3
        wide = model.transform(np.geomspace(1e-6, 1e9, 2000), np.full(2000, chance))
        assert wide[0] > 0
        assert (np.diff(wide) >= 0).all()


@pytest.mark.parametrize(("scale", "shift"), [(1e-7, 0), (1e7, 0), (1, 1e9), (1, -200)])
def test_the_unit_of_the_score_is_immaterial(rng, scale, shift):
    scores, probabilities, _ = population(rng, 5000)
    expected = eq.BlindScore().fit_transform(scores, probabilities)
    prices = eq.BlindScore().fit_transform(scores * scale + shift, probabilities)
    assert np.abs((prices - shift) / scale - expected).mean() < 0.02


@given(
    st.lists(
        st.tuples(st.integers(0, 10), st.integers(0, 4), st.integers(1, 9)), min_size=1, max_size=30
    )
)
def test_any_small_portfolio_gets_equal_means_within_its_domain(rows):
    tenths, quarters, weights = np.array(rows, dtype=float).T
    scores, chance = tenths / 10, np.c_[1 - quarters / 4, quarters / 4]
    prices = eq.BlindScore().fit_transform(scores, chance, weights)
    assert 0 <= prices.min() <= prices.max() <= 1
    expected = np.average(scores, weights=weights) * (weights @ chance)
    np.testing.assert_allclose((prices * weights) @ chance, expected, atol=1e-8)


def test_epsilon_named_columns_and_a_single_quote(rng):
    scores, probabilities, _ = population(rng, 3000)
    frame = pd.DataFrame(probabilities, columns=["F", "M"])
    model = eq.BlindScore().fit(scores, frame)
    full = model.transform(scores, frame[["M", "F"]])
    assert model.groups_ == ["F", "M"]
    assert model.transform(scores[0], probabilities[0]) == full[0]
    np.testing.assert_allclose(
        model.set_params(epsilon=0.25).transform(scores, frame), 0.75 * full + 0.25 * scores
    )


@pytest.mark.parametrize(
    ("probabilities", "message"),
    [
        ([[0.5, 0.5], [0.5, 0.2]], "adds up to 0.7 at index 1"),
        ([[50, 50], [30, 70]], "holds 50 at row 0"),
        ([0.5, np.nan], "NaN"),
        ([0.5, 0.5, 0.5], "2 rows but group_proba has 3"),
    ],
)
def test_bad_probabilities(probabilities, message):
    with pytest.raises(InputError, match=message):
        eq.BlindScore().fit([1, 2], probabilities)


@pytest.mark.parametrize("metric", ["wasserstein", "ks", "tv", "parity"])
def test_a_measure_from_probabilities_counts_a_row_toward_each_group(rng, metric):
    scores, counts = rng.gamma(2, size=300), rng.multinomial(4, [0.2, 0.3, 0.5], 300)
    rows = np.repeat(scores, 4), np.concatenate([np.repeat([0, 1, 2], k) for k in counts])
    imputed = eq.unfairness(scores, group_proba=counts / 4, metric=metric)
    assert imputed == pytest.approx(eq.unfairness(*rows, metric=metric))
    assert eq.price_of_fairness(scores, group_proba=counts / 4) == pytest.approx(
        eq.price_of_fairness(*rows)
    )


def check_blind(seed, largest):
    rng = np.random.default_rng(seed)
    rows, groups = rng.integers(1, largest + 1), rng.choice([2, 2, 3, 6])
    x = rng.normal(size=(rows, groups))
    chances = special.softmax(
        rng.choice([0.01, 1, 50]) * (x.round() if rng.random() < 0.3 else x), axis=1
    )
    signal = rng.choice([0, 1, 20]) * x[:, 0] + rng.normal(size=rows)
    kinds = [
        signal,
        signal.round(),
        np.exp(signal.clip(-9, 9)),
        special.expit(signal),
        signal.clip(0),
        1.0 * (signal > 0),
    ]
    scores, weights = (
        kinds[rng.integers(6)] * rng.choice([1, 1e-6, 1e9]),
        rng.lognormal(0, rng.choice([0, 2]), rows),
    )
    prices = eq.BlindScore().fit_transform(scores, chances, weights)
    assert prices.min() >= 0 or scores.min() < 0
    # Directions that explain under 1e-10 of the groups are left alone.
    gaps = (prices - np.average(scores, weights=weights)) * weights @ chances / weights.sum()
    assert np.abs(gaps).max() <= 1e-5 * np.abs(scores).max() + 1e-12


@pytest.mark.parametrize(("largest", "count"), [(30, 150), (3000, 30)])
def test_random_portfolios(largest, count):
    for seed in range(count):
        check_blind(seed, largest)
