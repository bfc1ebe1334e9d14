"""What people would run instead, on the inputs of shapes.py: a library, or else plain NumPy."""

from typing import Any

import numpy as np
import ot
import polars as pl
from fairlearn.metrics import MetricFrame
from insurance_fairness.optimal_transport.correction import WassersteinCorrector
from scipy import stats
from scipy.linalg import helmert
from scipy.special import softmax

from shapes import Book, Clouds

TOL = 1e-6


def members(book: Book) -> list[np.ndarray]:
    order = np.argsort(book.groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(book.groups[order])) + 1)


def cdf(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(values)
    ranks = np.cumsum(weights[order])
    return values[order], ranks / ranks[-1]


def wasserstein(book: Book) -> float:
    m, w = book.scores, book.weights
    return max(stats.wasserstein_distance(m[rows], m, w[rows], w) for rows in members(book))


def kolmogorov_smirnov(book: Book) -> float:
    values, ranks = cdf(book.scores, book.weights)
    gaps = []
    for rows in members(book):
        own, own_ranks = cdf(book.scores[rows], book.weights[rows])
        for side in ("left", "right"):
            pooled = np.r_[0, ranks][np.searchsorted(values, own, side)]
            gaps.append(np.abs(np.r_[0, own_ranks][np.searchsorted(own, own, side)] - pooled).max())
    return max(gaps)


def price_of_fairness(book: Book) -> float:
    laws = [cdf(book.scores[rows], book.weights[rows]) for rows in members(book)]
    shares = np.array([book.weights[rows].sum() for rows in members(book)]) / book.weights.sum()
    levels = np.unique(np.concatenate([ranks for _, ranks in laws]))
    first = second = np.zeros(len(levels))
    for share, (values, ranks) in zip(shares, laws, strict=True):
        quantiles = values[np.searchsorted(ranks, levels)]
        first, second = first + share * quantiles, second + share * quantiles**2
    return float(np.diff(levels, prepend=0) @ (second - first**2))


def repair(book: Book) -> np.ndarray:
    groups = pl.DataFrame({"group": book.groups})
    return (
        WassersteinCorrector(["group"])
        .fit(book.scores, groups, book.weights)
        .transform(book.scores, groups)
    )


def frontier(book: Book) -> list[tuple[float, float]]:
    full, points = repair(book), []
    for epsilon in np.linspace(0, 1, 11):
        prices = (1 - epsilon) * full + epsilon * book.scores
        loss = np.average((prices - book.outcome) ** 2, weights=book.weights)
        points.append((wasserstein(book._replace(scores=prices)), loss))
    return points


def gamma_repair(book: Book) -> np.ndarray:
    full = repair(book)
    shape, _, scale = stats.gamma.fit(full, floc=0)
    return stats.gamma.ppf((stats.rankdata(full) - 0.5) / len(full), shape, scale=scale)


def fairlearn_audit(scores: Any, groups: Any, weights: Any) -> Any:
    return MetricFrame(
        metrics=lambda _, y, weights: np.average(y, weights=weights),
        y_true=scores,
        y_pred=scores,
        sensitive_features=groups,
        sample_params={"weights": weights},
        n_boot=200,
        ci_quantiles=[0.025, 0.975],
        random_state=0,
    ).by_group_ci


def quantile_map(book: Book) -> np.ndarray:
    values, ranks = cdf(book.scores, book.weights)
    targets, target_ranks = cdf(book.outcome, book.weights)
    return np.interp(book.scores, values, np.interp(ranks, target_ranks, targets))


def exact_plan(clouds: Clouds) -> tuple[np.ndarray, np.ndarray]:
    cost = ot.dist(clouds.x, clouds.y)
    return ot.emd(clouds.a, clouds.b, cost, numItermax=10**12), cost


def empirical_map(clouds: Clouds) -> np.ndarray:
    return exact_plan(clouds)[0] @ clouds.y / clouds.a[:, None]


def sinkhorn(clouds: Clouds, reg: float) -> float:
    """Run POT's quickest method that reaches an L1 error of TOL: plain scaling, unless it breaks down."""
    cost = ot.dist(clouds.x, clouds.y)
    for method in ("sinkhorn", "sinkhorn_log"):
        plan = ot.sinkhorn(
            clouds.a, clouds.b, cost, reg, method, 10**6, TOL / np.sqrt(len(clouds.b))
        )
        if (
            abs(plan.sum(axis=1) - clouds.a).sum() + abs(plan.sum(axis=0) - clouds.b).sum()
            <= 2 * TOL
        ):
            break
    return float(np.vdot(plan, cost))


def sinkhorn_divergence(clouds: Clouds, reg: float) -> float:
    x, y, a, b = clouds
    return (
        sinkhorn(clouds, reg)
        - (sinkhorn(Clouds(x, x, a, a), reg) + sinkhorn(Clouds(y, y, b, b), reg)) / 2
    )


def gaussian_map(clouds: Clouds) -> Any:
    x, y, a, b = clouds
    matrix, offset = ot.gaussian.empirical_bures_wasserstein_mapping(
        x, y, 0, a[:, None], b[:, None]
    )
    return x @ matrix + offset


def simplex_map(clouds: Clouds) -> np.ndarray:
    basis = helmert(clouds.x.shape[1])
    x, y = (np.log(parts / parts.sum(axis=1, keepdims=True)) @ basis.T for parts in clouds[:2])
    return softmax(gaussian_map(clouds._replace(x=x, y=y)) @ basis, axis=1)


def ball_ranks(clouds: Clouds) -> np.ndarray:
    rng = np.random.default_rng(0)
    ball = rng.normal(size=clouds.x.shape)
    ball *= rng.random((len(ball), 1)) / np.linalg.norm(ball, axis=1, keepdims=True)
    return empirical_map(clouds._replace(y=ball, b=np.full(len(ball), 1 / len(ball))))


def labels(clouds: Clouds) -> np.ndarray:
    shares = np.full(clouds.x.shape[1], 1 / clouds.x.shape[1])
    return ot.emd(clouds.a, shares, -np.log(clouds.x), numItermax=10**12).argmax(axis=1)


def free_barycenter(clouds: Clouds, size: int) -> np.ndarray:
    start = clouds.y[:: len(clouds.y) // size][:size]
    return ot.lp.free_support_barycenter(list(clouds[:2]), list(clouds[2:]), start, stopThr=1e-6)
