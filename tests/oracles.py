"""Slow, plain computations that share no code with the package."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st


def steps(values, weights):
    """The distinct values with their cumulative shares, as exact fractions."""
    pairs = [(Fraction(v), Fraction(w)) for v, w in zip(values, weights, strict=True) if w]
    total = sum(w for _, w in pairs)
    return [(v, sum(w for x, w in pairs if x <= v) / total) for v in sorted({v for v, _ in pairs})]


def quantile(distribution, level):
    return next(value for value, rank in distribution if rank >= level)


def cdf(distribution, point):
    return max((rank for value, rank in distribution if value <= point), default=0)


def stretches(*distributions):
    return list(pairwise(sorted({0} | {rank for d in distributions for _, rank in d})))


def wasserstein_power(first, second, p):
    return sum(
        (end - start) * abs(quantile(first, end) - quantile(second, end)) ** p
        for start, end in stretches(first, second)
    )


def by_group(scores, groups, weights):
    """Each group's distribution and share of the weight."""
    scores, groups, weights = np.array(scores), np.array(groups), np.array(weights)
    return {
        group: (
            steps(scores[groups == group].tolist(), weights[groups == group].tolist()),
            Fraction(int(weights[groups == group].sum()), int(weights.sum())),
        )
        for group in set(groups.tolist())
    }


def barycenter(groups):
    levels = stretches(*(d for d, _ in groups.values()))
    return [(sum(p * quantile(d, end) for d, p in groups.values()), end) for _, end in levels]


def mean_over_ranks(source, target, value):
    high = cdf(source, value)
    low = max((rank for v, rank in source if v < value), default=0)
    inside = [(start, end) for start, end in stretches(source, target) if low <= start < high]
    return sum((end - start) * quantile(target, end) for start, end in inside) / (high - low)


def portfolios(groups=4, rows=25):
    """Small portfolios with many ties, as (scores, groups, whole weights)."""
    row = st.tuples(st.integers(-6, 12), st.integers(0, groups - 1), st.integers(1, 5))
    return st.lists(row, min_size=1, max_size=rows).map(lambda r: list(zip(*r, strict=True)))
