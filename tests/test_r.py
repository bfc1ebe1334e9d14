"""The R package, driven through rpy2, gives exactly Python's results. scripts/test installs it."""

import multiprocessing
import os

import numpy as np
import pytest

import equiport as eq


def evaluate(code):
    from rpy2.robjects import r

    return list(r(code))


@pytest.fixture(scope="module")
def r():
    # In a process of its own, since R embedded in Python embedded in R does not shut down cleanly.
    with multiprocessing.get_context("fork").Pool(1) as pool:

        def run(code):
            return pool.apply_async(evaluate, [code]).get(timeout=120)

        try:
            run("library(equiport); 0")
        except Exception as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
                f"no R package: {error}"
            )
        run("policies <- motor_portfolio(3000); 0")
        yield run


def test_repairs_cross_between_the_languages(r, tmp_path):
    data = eq.datasets.motor_portfolio(3000)
    model = eq.FairScore().fit(data.premium, data[["sex", "region"]], data.exposure)
    expected = model.transform(data.premium, data[["sex", "region"]])
    model.save(tmp_path / "python")
    in_r = r(f"""
        groups <- policies[c("sex", "region")]
        save_model(fair_score(policies$premium, groups, policies$exposure), "{tmp_path}/r")
        predict(load_model("{tmp_path}/python"), policies$premium, groups)
    """)
    np.testing.assert_array_equal(in_r, expected)
    np.testing.assert_array_equal(eq.load(tmp_path / "r").transform(data.premium, data), expected)


def test_counterfactuals_are_identical(r):
    order = ["sex", "power", "deductible", "region", "claim_count"]
    expected = eq.SequentialTransport(order, "sex", "female").fit_transform(
        eq.datasets.motor_portfolio(3000)
    )
    r(
        f"twins <- predict(sequential_transport(policies, c{tuple(order)}, 'sex', 'female'), policies); 0"
    )
    for name in order:
        assert r(f"as.vector(twins${name})") == expected[name].tolist()


def test_exact_transport_is_identical(r):
    points = eq.datasets.motor_portfolio(3000)[["age", "power"]]
    cost = r(
        "solve_points(policies[1:1000, c('age', 'power')], policies[-(1:1000), c('power', 'age')])$cost"
    )
    assert cost[0] == eq.solve_points(points[:1000], points[1000:]).cost
