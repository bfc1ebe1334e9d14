"""Sequential transport beside per-node quantile forests, which are fairadapt's default method."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from quantile_forest import RandomForestQuantileRegressor

import equiport as eq
from harness import best_time, compare, duration, extra_memory, header

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from causal_models import GRAPH, MODELS, draw, errors, reference

LEVELS = np.linspace(0.005, 0.995, 100).tolist()
Transform = Callable[[pd.DataFrame], pd.DataFrame]


def quantile_forests(data: pd.DataFrame) -> Transform:
    """Rank each row under its own parents, and read that rank off under the transported ones."""
    forest = partial(
        RandomForestQuantileRegressor,
        100,
        min_samples_leaf=20,
        max_samples_leaf=None,
        n_jobs=-1,
        random_state=0,
    )
    forests = {
        node: forest().fit(data[parents], data[node])
        for node, parents in GRAPH.items()
        if len(parents) > 1
    }

    def transform(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[rows.s == 1]
        moved = rows.assign(s=0)
        ranks = np.searchsorted(np.sort(data.x1[data.s == 1]), rows.x1) / (data.s == 1).sum()
        moved["x1"] = np.quantile(data.x1[data.s == 0], ranks)
        for node, model in forests.items():
            before, after = (
                model.predict(frame[GRAPH[node]], quantiles=LEVELS) for frame in (rows, moved)
            )
            value = rows[node].to_numpy()[:, None]
            index = ((before < value).sum(axis=1) + (before <= value).sum(axis=1)) // 2
            moved[node] = after[np.arange(len(rows)), index.clip(max=len(LEVELS) - 1)]
        return moved

    return transform


def ours(data: pd.DataFrame, estimator: str = "auto") -> Transform:
    return eq.SequentialTransport(GRAPH, "s", 0, estimator=estimator).fit(data).transform


def accuracy() -> None:
    print("\n### Error on new rows, three fits on 10,000 (target: a third of the forests')\n")
    print("| Model | auto | kernel | linear | Quantile forests |\n|---|---|---|---|---|")
    for model in MODELS:
        samples = [draw(model, 10_000, seed)[0] for seed in (7, 8, 9)]
        methods = [
            *(partial(ours, estimator=name) for name in ("auto", "kernel", "linear")),
            quantile_forests,
        ]
        means = [np.mean([errors(fit(data), model, 8000) for data in samples]) for fit in methods]
        print(f"| {model.__name__} |", " | ".join(f"{mean:.3f}" for mean in means), "|", flush=True)


def speed() -> None:
    header("Fit plus transform of the reference model")
    data = draw(reference, 50_000, seed=7)[0]
    peer, _ = best_time(lambda: quantile_forests(data)(data), 1e-9, 1)
    compare("50,000 rows", best_time(lambda: ours(data)(data))[0], "quantile forests", peer, 25)


def scale() -> None:
    print("\n### Fit plus transform of ten mixed columns (target: under 2 GB)\n")
    print("| Rows | Time | Extra memory | Saved model |\n|---|---|---|---|")
    graph = {node: [*parents, "sex"] for node, parents in eq.datasets.MOTOR_GRAPH.items()}
    graph |= {
        "region": ["sex", "age"],
        "claim_count": ["sex", "mileage", "bonus_malus"],
        "claim_cost": ["sex", "claim_count", "power"],
    }
    for rows in (100_000, 1_000_000):
        data, model = (
            eq.datasets.motor_portfolio(rows),
            eq.SequentialTransport(graph, "sex", "female", id_column="policy_id"),
        )
        extra, (seconds, _) = extra_memory(
            partial(best_time, partial(model.fit_transform, data, data.exposure), 1e-9, 1)
        )
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder) / "model")
            size = path.stat().st_size
        print(f"| {rows:,} | {duration(seconds)} | {extra / 1e6:.0f} MB | {size / 1e3:.0f} kB |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, speed, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        parts[name]()
