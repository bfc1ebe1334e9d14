"""The small inputs that trip other libraries, each with its right answer."""

import json

import numpy as np
import pytest

import equiport as eq

# What each error message must name.
MESSAGES = {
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


OPERATIONS = [wasserstein_1d, fair_score, unfairness]


@pytest.mark.parametrize("operation", OPERATIONS)
def test_cases(shared, operation, subtests):
    text = (shared / "cases.json").read_text().replace('"nan"', "NaN").replace('"inf"', "Infinity")
    cases = [case for case in json.loads(text) if case["operation"] == operation.__name__]
    assert cases
    for case in cases:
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
