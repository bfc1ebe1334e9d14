"""The barycenter repair and `wasserstein_1d`, beside EquiPy, insurance-fairness and POT."""

import argparse
import warnings
from functools import partial
from typing import Any

import numpy as np
import ot
import pandas as pd
import polars as pl
from equipy.fairness import FairWasserstein
from insurance_fairness.optimal_transport.correction import WassersteinCorrector

import equiport as eq
from harness import best_time, compare, extra_memory, header

HEADLINE_ROWS = 2_000_000


def portfolio(rows: int, *, tied: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(rows)
    male = rng.random(rows) < 0.6
    log_premium = rng.normal(5.2 + 0.15 * male, 0.45 + 0.1 * male)
    premium = np.exp(np.round(log_premium * 14) / 14 if tied else log_premium)
    return premium, male.astype(np.int64), rng.uniform(0.02, 1, rows)


def repair(scores: Any, groups: Any, weights: Any) -> np.ndarray:
    return eq.FairScore().fit(scores, groups, weights).transform(scores, groups)


def equipy_repair(scores: np.ndarray, groups: pd.DataFrame) -> np.ndarray:
    model = FairWasserstein()  # it takes no weights
    model.fit(scores, groups)
    return model.transform(scores, groups)


def corrector_repair(scores: np.ndarray, groups: pl.DataFrame, weights: np.ndarray) -> np.ndarray:
    return WassersteinCorrector(["sex"]).fit(scores, groups, weights).transform(scores, groups)


def by_size(sizes: list[int]) -> None:
    header("Fit plus transform, weighted, integer groups")
    for rows in sizes:
        for tied in (False, True):
            scores, sex, weights = portfolio(rows, tied=tied)
            work = f"{rows:,} rows, {'tied' if tied else 'continuous'}"
            ours, _ = best_time(partial(repair, scores, sex, weights))
            equipy, _ = best_time(partial(equipy_repair, scores, pd.DataFrame({"sex": sex})))
            compare(work, ours, "EquiPy", equipy, 30 if rows == HEADLINE_ROWS else 2)
            frame = pl.DataFrame({"sex": sex})
            corrector, _ = best_time(partial(corrector_repair, scores, frame, weights))
            compare(work, ours, "insurance-fairness", corrector, 2)


def by_interface() -> None:
    header(
        f"The same on {HEADLINE_ROWS:,} rows by kind of group column, against EquiPy on integers"
    )
    scores, sex, weights = portfolio(HEADLINE_ROWS, tied=False)
    equipy, _ = best_time(partial(equipy_repair, scores, pd.DataFrame({"sex": sex})))
    text = np.array(["female", "male"])[sex]
    columns = {
        "NumPy text": (np.asarray, text),
        "pandas text": (pd.Series, pd.Series(text, dtype="str")),
        "pandas object": (pd.Series, pd.Series(text.astype(object), dtype=object)),
        "pandas categorical": (pd.Series, pd.Series(text, dtype="category")),
        "Polars text": (pl.Series, pl.Series(text)),
        "Polars categorical": (pl.Series, pl.Series(text).cast(pl.Categorical)),
    }
    for name, (wrap, groups) in columns.items():
        ours, _ = best_time(partial(repair, wrap(scores), groups, wrap(weights)))
        compare(name, ours, "EquiPy", equipy, 30)


def single_quote() -> None:
    header("One quote, from a model fitted on 100,000 rows")
    scores, sex, weights = portfolio(100_000, tied=False)
    model, peer = eq.FairScore().fit(scores, sex, weights), FairWasserstein()
    peer.fit(scores, pd.DataFrame({"sex": sex}))
    frame = pd.DataFrame({"sex": sex[:1]})
    equipy, _ = best_time(partial(peer.transform, scores[:1], frame))
    for name, groups in {"arrays": sex[:1], "a pandas frame": frame}.items():
        ours, _ = best_time(partial(model.transform, scores[:1], groups))
        compare(name, ours, "EquiPy", equipy, 10)


def distances(sizes: list[int]) -> None:
    header("Weighted `wasserstein_1d`")
    for rows in sizes:
        for tied in (False, True):
            scores, sex, weights = portfolio(rows, tied=tied)
            x, y = scores[sex == 0], scores[sex == 1]
            a, b = (w / w.sum() for w in (weights[sex == 0], weights[sex == 1]))
            ours, distance = best_time(partial(eq.wasserstein_1d, x, y, a, b))
            pot, expected = best_time(partial(ot.emd2_1d, x, y, a, b, metric="cityblock"))
            np.testing.assert_allclose(distance, expected, rtol=1e-9)
            compare(f"{rows:,} rows, {'tied' if tied else 'continuous'}", ours, "POT", pot, 2)


def memory(rows: int) -> None:
    print(f"\n### Peak memory of fit plus transform on {rows:,} rows, input included (target 3x)\n")
    scores, sex, weights = portfolio(rows, tied=False)
    for name, inputs in {
        "64-bit groups, weights": (scores, sex, weights),
        "8-bit groups, weights": (scores, sex.astype(np.int8), weights),
        "8-bit groups, no weights": (scores, sex.astype(np.int8), None),
    }.items():
        size = sum(array.nbytes for array in inputs if array is not None)
        extra, _ = extra_memory(partial(repair, *inputs))
        print(f"- {name}: {1 + extra / size:.2f}x the {size / 1e6:.0f} MB of input")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rows", type=int, nargs="+", default=[1000, 50_000, HEADLINE_ROWS, 20_000_000]
    )
    sizes = parser.parse_args().rows
    warnings.simplefilter("ignore")  # the peers warn on every call
    by_size(sizes)
    by_interface()
    single_quote()
    distances(sizes)
    memory(max(sizes))
