import numpy as np
import ot
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

import equiport as eq
from equiport import simplex
from transport_checks import assert_certified


@pytest.mark.parametrize("parts", [2, 5])
@pytest.mark.parametrize("name", ["alr", "clr", "ilr"])
def test_log_ratios_are_linear_and_invertible(rng, parts, name):
    forward, backward = getattr(simplex, name), getattr(simplex, f"inverse_{name}")
    x, y = rng.dirichlet(np.ones(parts), (2, 30))
    np.testing.assert_allclose(backward(forward(7 * x)), x)
    combined = simplex.perturb(simplex.power(x, 2.5), y)
    np.testing.assert_allclose(forward(combined), 2.5 * forward(x) + forward(y), atol=1e-12)
    np.testing.assert_allclose(
        np.linalg.norm(simplex.ilr(x) - simplex.ilr(y), axis=1), simplex.distance(x, y)
    )


@pytest.mark.parametrize(("parts", "concentration"), [(2, 1), (3, 0.3), (6, 2)])
def test_dirichlet_transport_is_exact(rng, parts, concentration):
    x, y = (
        rng.dirichlet(np.full(parts, concentration), 700),
        rng.dirichlet(np.arange(parts) + 1, 600),
    )
    a, b = (w / w.sum() for w in (rng.random(700), rng.random(600)))
    ratios = y / x[:, None]
    cost = np.log(ratios.mean(axis=2)) - np.log(ratios).mean(axis=2)
    coupling = eq.solve_points(x, y, a, b, metric="dirichlet")
    assert coupling.cost == pytest.approx(ot.emd2(a, b, cost, numItermax=10**7), rel=1e-9)
    assert_certified(coupling, cost + 1e-14, a, b)
    fitted = eq.SimplexMap("dirichlet").fit(x, y, a, b)
    np.testing.assert_allclose(a @ fitted.transform(x), b @ y, atol=1e-9)
    assert (
        np.median(
            simplex.distance(
                fitted.transform(x * rng.lognormal(0, 0.01, x.shape)), fitted.transform(x)
            )
        )
        < 0.5
    )


@pytest.mark.parametrize("method", ["ilr", "clr", "alr", "dirichlet"])
def test_zero_parts(rng, method):
    x, y = rng.poisson([3, 1, 20], (2, 200, 3))
    moved = eq.SimplexMap(method).fit(x, y[:, ::-1]).transform(x)
    np.testing.assert_allclose(moved.sum(axis=1), 1)
    assert moved.min() > 0
    with pytest.raises(ValueError, match="zero at row"):
        simplex.clr(x)


def test_toy_reference_figures(shared):
    data = pd.read_csv(shared / "data" / "simplex_toy.csv")
    first, second = (part.drop(columns="group") for _, part in data.groupby("group"))
    there, back = (
        eq.SimplexMap(ddof=1).fit(u, v).transform(u).mean(axis=0)
        for u, v in [(first, second), (second, first)]
    )
    np.testing.assert_allclose(
        [there, back], [[0.296692, 0.488274, 0.215034], [0.437243, 0.185476, 0.377281]], atol=1e-6
    )
    assert eq.SimplexMap("dirichlet").fit(first, second).cost_ == pytest.approx(
        0.2726077825, abs=1e-10
    )


def test_german_credit_labels_meet_the_shares_with_the_fewest_changes(shared, tmp_path):
    data = pd.read_csv(shared / "data" / "german_credit.csv")
    splines = SplineTransformer(2, 3, include_bias=False).fit_transform(
        data[["credit_amount", "age", "duration"]]
    )
    chances = (
        LogisticRegression(C=1e9, max_iter=9999, tol=1e-9)
        .fit(splines, data.purpose)
        .predict_proba(splines)
    )
    men = (data.sex == "male").to_numpy()
    moved = eq.SimplexMap(ddof=1).fit(chances[men], chances[~men]).transform(chances[men])
    np.testing.assert_allclose(moved.mean(axis=0), [0.3102, 0.5142, 0.1757], atol=2e-4)

    own, wanted = data.purpose[men], data.purpose[~men].value_counts(normalize=True).sort_index()
    eq.LabelMap(wanted.to_dict()).fit(moved, own).save(tmp_path / "model")
    labels = pd.Series(eq.load(tmp_path / "model").transform(moved, own), own.index)
    assert (labels.value_counts(normalize=True) - wanted).abs().max() < 0.004
    assert (labels != own).mean() < (
        own.value_counts(normalize=True) - wanted
    ).abs().sum() / 2 + 0.004


def test_ids_split_equal_compositions():
    chances, ids = np.full((2000, 2), 0.5), np.arange(2000)
    labels = eq.LabelMap({1: 0.3, 2: 0.7}).fit(chances, ids=ids).transform(chances, ids=ids)
    assert (labels == 1).mean() == pytest.approx(0.3, abs=0.001)
