"""Several attributes, audits with intervals and blind repair, beside EquiPy and fairlearn."""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from equipy.fairness import MultiWasserstein

import equiport as eq
from harness import best_time, compare, duration, header
from peers import fairlearn_audit

HEADLINE_ROWS = 1_000_000


def repair(model: Any, *rows: Any) -> np.ndarray:
    return model.fit(*rows).transform(*rows[:2])


def equipy_repair(scores: np.ndarray, groups: pd.DataFrame) -> np.ndarray:
    model = MultiWasserstein()  # it takes no weights
    model.fit(scores, groups)
    return model.transform(scores, groups)


def several_attributes(data: pd.DataFrame) -> None:
    groups = pd.DataFrame(
        {name: data[name].cat.codes.astype(np.int64) for name in ("sex", "region")}
    )
    target = 50 if len(data) == HEADLINE_ROWS else 2
    for score in ("premium", "premium_tariff"):
        peer, _ = best_time(partial(equipy_repair, data[score].to_numpy(), groups))
        for epsilon in (0, [0.1, 0.5]):
            ours, _ = best_time(
                partial(repair, eq.FairScore(epsilon), data[score], groups, data.exposure)
            )
            compare(f"{len(data):,} rows, {score}, epsilon {epsilon}", ours, "EquiPy", peer, target)


def audits(data: pd.DataFrame) -> None:
    for names in (["sex"], ["sex", "age_band"]):
        groups = data[names]
        ours, result = best_time(
            partial(eq.audit, data.premium, groups, sample_weight=data.exposure)
        )
        peer, (low, high) = best_time(partial(fairlearn_audit, data.premium, groups, data.exposure))
        cells = result.by_group[-len(low) :]
        np.testing.assert_allclose(
            np.mean(cells.mean_high - cells.mean_low), np.mean(high - low), 0.25
        )
        compare(f"{len(data):,} rows by {' and '.join(names)}", ours, "fairlearn", peer, 20)


def blind(data: pd.DataFrame) -> None:
    plain, _ = best_time(partial(repair, eq.FairScore(), data.premium, data.sex, data.exposure))
    features = np.log(data[["power", "mileage", "age"]].to_numpy())
    features -= features.mean(axis=0)
    for count in (2, 5):
        odds = np.exp(features @ np.random.default_rng(0).normal(size=(3, count)))
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        ours, _ = best_time(
            partial(repair, eq.BlindScore(), data.premium, probabilities, data.exposure)
        )
        print(
            f"- {count} groups: {duration(ours)}, {ours / plain:.1f}x the ordinary {duration(plain)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the peers' largest runs")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore")  # the peers warn on every call
    books = [eq.datasets.motor_portfolio(rows, seed=1) for rows in (2000, 100_000, HEADLINE_ROWS)]
    header("Two attributes, fit plus transform")
    for book in books[: 1 if quick else 3]:
        several_attributes(book)
    header("An audit with 200 resamples; the peer gives intervals of the weighted means alone")
    for book in books[: 1 if quick else 2]:
        audits(book)
    large = books[-1]
    alone, _ = best_time(
        partial(eq.audit, large.premium, large[["sex", "age_band"]], sample_weight=large.exposure)
    )
    print(f"\n{HEADLINE_ROWS:,} rows by sex and age_band take {duration(alone)}.")
    print(
        f"\n### Blind repair of {HEADLINE_ROWS:,} rows, fit plus transform (target: within 20x)\n"
    )
    blind(large)
