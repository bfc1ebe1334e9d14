"""Causal models whose counterfactuals are known. Each maps a group and the noise to columns."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, ndtr

ORDER = ["s", "x1", "x2", "x3", "x4"]
GRAPH = {"x1": ["s"], "x2": ["s", "x1"], "x3": ["s", "x1", "x2"], "x4": ["s", "x2", "x3"]}


def reference(s, u):
    x1 = 1 + 0.8 * s + (1 + 0.3 * s) * u[0]
    x2 = 2 * np.sin(x1) + 0.5 * x1 + 0.7 * s + (0.4 + 0.2 * abs(x1)) * u[1]
    x3 = 0.25 * x1 * x2 - 0.8 * s + 0.6 * s * np.tanh(x2) + (0.3 + 0.7 * expit(x2 - 1)) * u[2]
    x4 = np.exp(0.3 * np.tanh(x3) + 0.15 * x2 + 0.3 * s + (0.2 + 0.1 * s + 0.1 * expit(x3)) * u[3])
    return x1, x2, x3, x4


def skewed(s, u):
    x1 = stats.gamma.ppf(ndtr(u[0]), 2 + s) * 10
    x2 = stats.gamma.ppf(ndtr(u[1]), 3) * x1**0.5 * (1 + 0.4 * s)
    x3 = np.exp(0.01 * x1 + 0.4 * np.log(x2) - 0.3 * s + 0.5 * u[2])
    mean = expit(0.5 * np.log(x2 / x3) - 0.5 + 0.6 * s)
    return x1, x2, x3, stats.beta.ppf(ndtr(u[3]), 8 * mean, 8 * (1 - mean))


def heavy_tailed(s, u):
    t = stats.t.ppf(ndtr(u), 3)
    x1 = s + t[0]
    x2 = 2 * np.tanh(x1) + 0.3 * x1 - s + (1 + 0.5 * s) * t[1]
    x3 = 0.5 * x1 - 0.4 * x2 + 1.5 * s + 0.8 * t[2]
    return x1, x2, x3, np.arcsinh(x2) + 0.5 * x3 - s + (0.5 + expit(x3)) * t[3]


def interacting(s, u):
    x1 = 4 * ndtr(u[0]) ** (1 - 0.4 * s) - 2
    x2 = x1**2 - s * x1 + 0.8 * u[1]
    x3 = np.sin(x1) * x2 + s * np.cos(x1) + 0.6 * u[2]
    return x1, x2, x3, np.tanh(x2 - 1) * x3 + 0.5 * s * x3 + (0.5 + 0.2 * s) * u[3]


def mixed_types(s, u):
    x1 = np.round(45 + 6 * s + 12 * u[0]).astype(int)
    x2 = np.maximum(0.04 * (x1 - 45) + 0.5 * s + 0.6 + u[1], 0) ** 2 * 500
    x3 = stats.poisson.ppf(
        ndtr(u[2]), np.exp(2.5 + 0.01 * (x1 - 45) + 0.2 * (x2 > 0) + 0.25 * s)
    ).astype(int)
    return x1, x2, x3, 100 * expit(0.1 * (x3 - 15) - 0.0002 * x2 - 0.4 * s + 0.7 * u[3])


MODELS = [reference, skewed, heavy_tailed, interacting, mixed_types]


def draw(model, rows, seed):
    """Return a sample, and the same people with s set to 0."""
    rng = np.random.default_rng(seed)
    s, u = rng.integers(0, 2, rows), rng.normal(size=(4, rows))
    return [pd.DataFrame(dict(zip(ORDER, (g, *model(g, u)), strict=True))) for g in (s, 0 * s)]


def errors(transport, model, rows=20_000):
    """For each column, the RMSE on new rows with s = 1, over the true counterfactual's deviation."""
    actual, truth = draw(model, rows, seed=99)
    moved = actual.s == 1
    gaps = transport(actual[moved])[ORDER[1:]] - truth[moved][ORDER[1:]]
    return np.sqrt((gaps**2).mean()) / truth[moved][ORDER[1:]].std()
