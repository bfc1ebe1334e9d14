"""Every feature through every Python interface, on awkward inputs, small and large."""

import argparse
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import ot
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import equiport as eq
import peers
import shapes
from harness import best_time, duration, extra_memory, in_child
from shapes import Book, Clouds

TARGET = 2
LEVELS = np.linspace(0, 1, 101)
BOOK_ROWS, CLOUD_ROWS = (1500, 700_000), (240, 3000)


class Feature(NamedTuple):
    """`prepare` turns an input into the arguments of both sides. If `agree`, their results must match."""

    ours: Callable[..., Any]
    peer_name: str
    peer: Callable[..., Any]
    make: Callable[[str, int], Any] = shapes.book
    sizes: Sequence[int] = BOOK_ROWS
    prepare: Callable[[Any], tuple[Any, ...]] = lambda data: (data,)
    agree: bool = False
    # How many of the input's columns the peer is charged for converting.
    columns: int = 3


def measure(book: Book, metric: str) -> float:
    return eq.unfairness(book.scores, book.groups, sample_weight=book.weights, metric=metric)


def repair(book: Book, **options: Any) -> np.ndarray:
    ids = np.arange(len(book.scores)) if options.get("ties") else None
    return eq.FairScore(**options).fit_transform(*book[:3], ids=ids)


def mapped(model: Any, clouds: Clouds) -> np.ndarray:
    return model.fit(*clouds).transform(clouds.x)


def with_reg(clouds: Clouds) -> tuple[Clouds, float]:
    return clouds, 0.05 * float(np.median(cdist(clouds.x[::10], clouds.y[::10], "sqeuclidean")))


def with_cost(clouds: Clouds) -> tuple[Clouds, np.ndarray]:
    return clouds, cdist(clouds.x, clouds.y, "sqeuclidean")


def as_parts(clouds: Clouds) -> tuple[Clouds]:
    return (clouds._replace(x=np.exp(np.arcsinh(clouds.x)), y=np.exp(np.arcsinh(clouds.y))),)


def fastest_assignment(_: Clouds, cost: np.ndarray) -> float:
    return cost[linear_sum_assignment(cost)].sum()


on_clouds = partial(Feature, make=shapes.clouds, sizes=CLOUD_ROWS)
FEATURES = {
    "unfairness": Feature(
        partial(measure, metric="wasserstein"), "SciPy", peers.wasserstein, agree=True
    ),
    "unfairness, KS": Feature(
        partial(measure, metric="ks"), "NumPy", peers.kolmogorov_smirnov, agree=True
    ),
    "price_of_fairness": Feature(
        lambda b: eq.price_of_fairness(b.scores, b.groups, sample_weight=b.weights),
        "NumPy",
        peers.price_of_fairness,
    ),
    "audit": Feature(
        lambda b: eq.audit(b.scores, b.groups, sample_weight=b.weights, outcome=b.outcome),
        "fairlearn, means only",
        lambda b: peers.fairlearn_audit(*b[:3]),
    ),
    "FairScore": Feature(repair, "insurance-fairness", peers.repair),
    "FairScore, capped": Feature(
        partial(repair, max_change=0.1), "insurance-fairness, plain", peers.repair
    ),
    "FairScore, gamma": Feature(
        partial(repair, family="gamma"), "insurance-fairness and SciPy", peers.gamma_repair
    ),
    "FairScore, split ties": Feature(
        partial(repair, ties="split"), "insurance-fairness, plain", peers.repair
    ),
    "BlindScore": Feature(
        lambda b: eq.BlindScore().fit_transform(b.scores, b.chance, b.weights),
        "insurance-fairness, plain",
        peers.repair,
    ),
    "frontier": Feature(
        lambda b: eq.frontier(b.scores, b.groups, sample_weight=b.weights, outcome=b.outcome),
        "insurance-fairness and SciPy",
        peers.frontier,
    ),
    "weighted_quantile": Feature(
        lambda b: eq.weighted_quantile(b.scores, LEVELS, b.weights),
        "NumPy",
        lambda b: np.quantile(b.scores, LEVELS, weights=b.weights, method="inverted_cdf"),
        agree=True,
        columns=1,
    ),
    "wasserstein_1d": Feature(
        lambda b: eq.wasserstein_1d(b.scores, b.outcome, b.weights, b.weights),
        "POT",
        lambda b: ot.emd2_1d(
            b.scores, b.outcome, *[b.weights / b.weights.sum()] * 2, metric="cityblock"
        ),
        agree=True,
        columns=1,
    ),
    "QuantileMap": Feature(
        lambda b: (
            eq.QuantileMap().fit(b.scores, b.outcome, b.weights, b.weights).transform(b.scores)
        ),
        "NumPy",
        peers.quantile_map,
        columns=1,
    ),
    "solve_points": on_clouds(
        lambda c: eq.solve_points(*c).cost,
        "POT",
        lambda c: np.vdot(*peers.exact_plan(c)),
        agree=True,
    ),
    "solve": on_clouds(
        lambda c, cost: eq.solve(cost, c.a, c.b).cost,
        "POT",
        lambda c, cost: np.vdot(ot.emd(c.a, c.b, cost, numItermax=10**12), cost),
        prepare=with_cost,
        agree=True,
    ),
    "assignment": on_clouds(
        lambda _, cost: eq.assignment(cost).cost,
        "SciPy",
        fastest_assignment,
        prepare=with_cost,
        agree=True,
    ),
    "solve_points, entropic": on_clouds(
        lambda c, reg: eq.solve_points(*c, reg=reg, tol=peers.TOL),
        "POT",
        peers.sinkhorn,
        prepare=with_reg,
    ),
    "sinkhorn_divergence": on_clouds(
        lambda c, reg: eq.sinkhorn_divergence(*c, reg=reg, tol=peers.TOL),
        "POT",
        peers.sinkhorn_divergence,
        prepare=with_reg,
    ),
    "EmpiricalMap": on_clouds(partial(mapped, eq.EmpiricalMap()), "POT", peers.empirical_map),
    "CenterOutwardRanks": on_clouds(
        lambda c: eq.CenterOutwardRanks().fit(c.x, c.a).transform(c.x), "POT", peers.ball_ranks
    ),
    "barycenter_points": on_clouds(
        lambda c: eq.barycenter_points(c[:2], sample_weights=c[2:], size=200),
        "POT",
        partial(peers.free_barycenter, size=200),
    ),
    "GaussianMap": on_clouds(
        partial(mapped, eq.GaussianMap()),
        "POT",
        peers.gaussian_map,
        sizes=(1500, 300_000),
        agree=True,
    ),
    "SimplexMap": on_clouds(
        partial(mapped, eq.SimplexMap()),
        "NumPy and POT",
        peers.simplex_map,
        sizes=(1500, 300_000),
        prepare=as_parts,
        agree=True,
    ),
    "LabelMap": on_clouds(
        lambda c: (
            eq.LabelMap(dict.fromkeys(range(c.x.shape[1]), 1)).fit(c.x, None, c.a).transform(c.x)
        ),
        "POT",
        peers.labels,
        sizes=(1500, 30_000),
        prepare=as_parts,
    ),
}


def race(
    feature: Feature, shape: str, rows: int
) -> tuple[dict[str, float], dict[str, float], bool]:
    """Return our time and the peer's through each interface, and whether the peer finished."""
    data, *more = feature.prepare(feature.make(shape, rows))
    times, conversions = {}, {}
    for name, convert in shapes.INTERFACES.items():
        given = type(data)(*map(convert, data))
        times[name], result = best_time(partial(feature.ours, given, *more), 0.05)
        # The peers take arrays, so they must first convert the columns that a frame holds.
        conversions[name] = best_time(partial(shapes.as_arrays, given[: feature.columns]), 0.01)[0]
    # A peer that is 20 times slower need not finish.
    limit = max(2, 20 * max(times.values()))
    timed = in_child(partial(best_time, partial(feature.peer, data, *more), 0.05), limit)
    if timed and feature.agree:
        np.testing.assert_allclose(result, timed[1], rtol=1e-6, atol=1e-6)
    peer = timed[0] if timed else limit
    return times, {name: peer + more for name, more in conversions.items()}, bool(timed)


def sweep(names: Sequence[str], *, verbose: bool) -> None:
    print("\n### Ratios to the peer, over six shapes of input and three interfaces\n")
    print(
        f"| Feature | Peer | Rows | Smooth, NumPy | Median | Worst (target {TARGET}x) |\n"
        + "|---" * 6
        + "|"
    )
    for name in names:
        feature = FEATURES[name]
        for rows in feature.sizes:
            ratios, first = {}, None
            for shape in (
                shapes.SCORE_SHAPES if feature.make is shapes.book else shapes.CLOUD_SHAPES
            ):
                times, peer, finished = race(feature, shape, rows)
                first = first or times["NumPy"]
                ratios |= {
                    f"{shape}, {interface}": peer[interface] / time
                    for interface, time in times.items()
                }
                if verbose:
                    print(
                        "   ",
                        shape,
                        *map(duration, times.values()),
                        "| peer",
                        ">" * (not finished) + duration(peer["NumPy"]),
                    )
            worst = min(ratios, key=ratios.__getitem__)
            cells = [
                f"`{name}`",
                feature.peer_name,
                f"{rows:,}",
                duration(first or 0),
                f"{np.median([*ratios.values()]):.1f}x",
            ]
            print("|", " | ".join(cells), f"| {ratios[worst]:.1f}x ({worst}) |", flush=True)


def growth(names: Sequence[str]) -> None:
    print("\n### Ten times the rows: time and extra memory, on smooth input\n")
    print("| Feature | Rows | Time | Growth | Memory | Growth |\n|---|---|---|---|---|---|")
    for name in names:
        feature, runs = FEATURES[name], []
        for rows in (feature.sizes[-1], 10 * feature.sizes[-1]):
            work = partial(feature.ours, *feature.prepare(feature.make("smooth", rows)))
            runs.append((best_time(work, 0.05)[0], max(extra_memory(work)[0], 10**6)))
        (time, memory), (more_time, more_memory) = runs
        cells = [
            duration(more_time),
            f"{more_time / time:.1f}x",
            f"{more_memory / 1e6:,.0f} MB",
            f"{more_memory / memory:.1f}x",
        ]
        print(f"| `{name}` | {rows:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--verbose", action="store_true", help="print every shape's times")
    parser.add_argument("--growth", action="store_true", help="time ten times the rows instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers warn on every call
    if arguments.growth:
        # A matrix of ten times the rows and columns would not fit in memory.
        growth([name for name in arguments.only if FEATURES[name].prepare is not with_cost])
    else:
        sweep(arguments.only, verbose=arguments.verbose)
