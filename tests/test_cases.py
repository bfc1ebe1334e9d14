"""The small inputs that trip other libraries, each with its right answer."""

import json

import numpy as np
import pytest

import equiport as eq

# What each error message must name.
MESSAGES = {
    "sink-mass-mismatch": r"totals of a and b differ: 3 and 2",
    "gauss-singular-source": r"source covariance is singular \(rank 1 of 2\)",
    "gauss-asymmetric": r"source covariance is not symmetric",
    "asg-forbidden-infeasible": r"infeasible: rows 0 and 1 can only use column 0",
    "asg-nan-row": r"cost holds NaN at row 1, column 0",
    "exact-infeasible": r"infeasible: row 0 .* 0.25 .*unplaced",
    "exact-mass-mismatch": r"totals of a and b differ: 3 and 2",
    "exact-negative-weight": r"a has a negative weight at index 1",
    "exact-one-nan-cost": r"cost holds NaN at row 0, column 0",
    "exact-all-nan-cost": r"cost holds NaN",
    "w1d-nan": r"x holds NaN.* at index 1",
    "w1d-negative-weight": r"a has a negative weight at index 1",
    "fair-unseen-group": r"group 'c' .*not present at fit",
    "fair-nan-score-at-fit": r"scores holds NaN.* at index 3",
    "unfair-missing-group": r"groups has a missing value at index 4",
}


def wasserstein_1d(x, y, p, x_weights=None, y_weights=None):
    distance = eq.wasserstein_1d(x, y, x_weights, y_weights, p=p)
    return {"distance": distance, "distance_pow_p": distance**p}


def fair_score(fit_scores, fit_groups, scores, groups):
    return {"scores": eq.FairScore().fit(fit_scores, fit_groups).transform(scores, groups)}


def unfairness(scores, groups):
    return {
        metric: eq.unfairness(scores, groups, metric=metric) for metric in ("wasserstein", "ks")
    }


def assignment(**arguments):
    return dict(zip(("rows", "cols", "total"), eq.assignment(**arguments), strict=True))


def exact(**arguments):
    return {"cost": eq.solve(**arguments).cost}


def sinkhorn(**arguments):
    coupling = eq.solve(**arguments)
    return {"plan": coupling.plan, "transport_cost": coupling.cost}


def gaussian_map(mean_source, cov_source, mean_target, cov_target):
    fitted = eq.GaussianMap.from_moments(mean_source, cov_source, mean_target, cov_target)
    return {"matrix": fitted.matrix_, "offset": fitted.offset_}


OPERATIONS = [sinkhorn, gaussian_map, assignment, exact, wasserstein_1d, fair_score, unfairness]


def test_cases(shared, subtests):
    text = (shared / "cases.json").read_text().replace('"nan"', "NaN").replace('"inf"', "Infinity")
    for case in json.loads(text):
        operation = {operation.__name__: operation for operation in OPERATIONS}[case["operation"]]
        expect = case["expect"]
        with subtests.test(case["id"]):
            if "error" in expect:
                with pytest.raises(ValueError, match=MESSAGES[case["id"]]):
                    operation(**case["input"])
                continue
            result = operation(**case["input"])
            absolute = expect.get("atol", expect.get("plan_atol", 0))
            assert result.keys() & expect.keys()
            for key in result.keys() & expect.keys():
                np.testing.assert_allclose(
                    result[key], expect[key], rtol=expect.get("rtol", 1e-12), atol=absolute
                )


TALK = np.array(
    [
        [0.41, 0.55, 0.22, 0.64, 0.04, 0.25, 0.24, 0.77, 0.74, 0.55],
        [0.28, 0.24, 0.73, 0.22, 0.64, 0.80, 0.76, 0.76, 0.12, 0.10],
        [0.28, 0.47, 0.32, 0.52, 0.16, 0.37, 0.27, 0.68, 0.63, 0.45],
        [0.28, 0.62, 0.81, 0.25, 0.64, 0.85, 0.58, 0.32, 0.51, 0.48],
        [0.41, 0.37, 0.89, 0.25, 0.81, 0.97, 0.91, 0.81, 0.05, 0.25],
        [0.66, 0.76, 0.21, 0.89, 0.22, 0.14, 0.33, 0.96, 0.99, 0.79],
    ]
)


def test_the_matching_example_of_charpentier_et_al():
    matched = eq.assignment(TALK[:, :6])
    assert matched.cols.tolist() == [4, 1, 2, 0, 3, 5]
    assert matched.cost == pytest.approx(1.27)
    assert eq.solve(TALK, np.ones(6), np.full(10, 0.6)).cost == pytest.approx(1.162)
    ones = np.ones(6)
    assert eq.solve(TALK[:, :6], ones, ones, reg=0.025).cost / 6 == pytest.approx(0.21903, abs=5e-6)
