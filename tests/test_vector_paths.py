"""The portable code and each set of vector instructions give the same answers."""

import os
import subprocess
import sys

import numpy as np
import pytest

import equiport as eq


def answers():
    rng, found = np.random.default_rng(1), {}
    for rows, width in [(7, 2), (150, 3), (333, 9), (1300, 20)]:
        x, y = rng.normal(size=(rows, width)), rng.normal(0.5, 1.3, (rows + 5, width))
        cost, parts = ((x[:, None] - y) ** 2).sum(axis=2), np.exp(x)
        chances = parts / parts.sum(axis=1, keepdims=True)
        results = {
            **{
                m: eq.solve_points(x, y, metric=m).cost
                for m in ("sqeuclidean", "euclidean", "cityblock")
            },
            "dirichlet": eq.solve_points(parts, np.exp(y), metric="dirichlet").cost,
            "dense": eq.solve(cost).cost,
            "assignment": eq.assignment(cost).cols,
            "sinkhorn": eq.solve(cost, reg=0.1 * width).plan[0],
            "sharp sinkhorn": eq.solve_points(x, y, reg=0.002 * width).cost,
            "entropic map": eq.EmpiricalMap(0.2 * width).fit(x, y).transform(y),
            "gaussian map": eq.GaussianMap().fit(x, y).transform(y),
            "simplex map": eq.SimplexMap().fit(parts, np.exp(y)).transform(parts),
            "blind": eq.BlindScore().fit_transform(x.sum(axis=1), chances),
            "audit": list(eq.audit(x[:, 0], x[:, 1] > 0).intervals.values()),
        }
        found |= {f"{name}, {rows} rows": result for name, result in results.items()}
    return found


@pytest.mark.parametrize("instructions", ["portable", "avx2"])
def test_against_the_widest(instructions, tmp_path):
    command = [sys.executable, __file__, tmp_path / "answers.npz"]
    subprocess.run(command, env=os.environ | {"EQUIPORT_SIMD": instructions}, check=True)
    with np.load(tmp_path / "answers.npz") as narrower:
        for name, result in answers().items():
            tolerance = 1e-6 if "sinkhorn" in name or "entropic" in name else 1e-11
            np.testing.assert_allclose(
                narrower[name], result, tolerance, tolerance / 100, err_msg=name
            )


if __name__ == "__main__":
    np.savez(sys.argv[1], **answers())
