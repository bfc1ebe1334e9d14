"""Start-up time, and `equiport repair` on a Parquet file far larger than its memory cap (Linux only)."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import shapes
from harness import compare, duration, header

MEMORY_CAP = 2_000_000_000
EQUIPORT = str(Path(sys.executable).with_name("equiport"))
COLUMNS = ["--score", "premium", "--group", "sex", "--weight", "exposure"]
PEER_SCRIPT = """
import sys, pandas as pd, polars as pl
from insurance_fairness.optimal_transport.correction import WassersteinCorrector
rows = pd.{reader}(sys.argv[1])
scores, groups = rows.premium.to_numpy(), pl.DataFrame(dict(sex=rows.sex.to_numpy()))
model = WassersteinCorrector(["sex"]).fit(scores, groups, rows.exposure.to_numpy())
rows.assign(premium_fair=model.transform(scores, groups)).{writer}(sys.argv[2], index=False)
"""
REWRITE = """
import os, sys, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1], pre_buffer=False)
with pq.ParquetWriter(sys.argv[2], file.schema_arrow) as writer:
    for group in range(file.num_row_groups):
        writer.write_table(file.read_row_group(group))
os.fsync(os.open(sys.argv[2], os.O_RDWR))
"""


def run(command: list[str | Path], cap: int | None = None) -> tuple[float, int]:
    """Return a command's time and peak resident memory, under a cap on its address space."""

    def limit() -> None:
        if cap is not None:
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))

    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=limit)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{command[:2]} failed")
    return time.perf_counter() - start, 1024 * usage.ru_maxrss


def start_up() -> None:
    starts: dict[str, list[str | Path]] = {
        "import numpy": [sys.executable, "-c", "import numpy"],
        "import equiport": [sys.executable, "-c", "import equiport"],
        "from equiport import FairScore": [sys.executable, "-c", "from equiport import FairScore"],
        "equiport --help": [EQUIPORT, "--help"],
    }
    rounds = [[run(command)[0] for command in starts.values()] for _ in range(21)]
    times = np.median(rounds, axis=0)
    print("\n### Start-up, median of 21 (targets: 1.5x for the import, 2x for --help)\n")
    for name, seconds in zip(starts, times, strict=True):
        print(f"- `{name}`: {duration(seconds)}, {seconds / times[0]:.2f}x NumPy's")


def commands(rows: int) -> None:
    """Race `repair` against a script that reads with pandas, calls the fastest peer and writes."""
    with tempfile.TemporaryDirectory() as folder:
        for shape in shapes.SCORE_SHAPES:
            book = shapes.book(shape, rows)
            frame = pd.DataFrame(
                {"premium": book.scores, "sex": book.groups, "exposure": book.weights}
            )
            for suffix, reader, writer in [
                ("csv", "read_csv", "to_csv"),
                ("parquet", "read_parquet", "to_parquet"),
            ]:
                source, output = Path(folder, f"in.{suffix}"), Path(folder, f"out.{suffix}")
                getattr(frame, writer)(source, index=False)
                ours, _ = run([EQUIPORT, "repair", source, *COLUMNS, "--output", output])
                script = PEER_SCRIPT.format(reader=reader, writer=writer)
                peer, _ = run([sys.executable, "-W", "ignore", "-c", script, source, output])
                compare(
                    f"{rows:,} rows, {shape}, {suffix}",
                    ours,
                    "pandas and insurance-fairness",
                    peer,
                    2,
                )


def write_portfolio(path: Path, rows: int) -> None:
    rng, writer = np.random.default_rng(3), None
    for start in range(0, rows, 1_000_000):
        size = min(1_000_000, rows - start)
        male = rng.random(size) < 0.6
        table = pa.table(
            {
                "policy_id": np.arange(start, start + size),
                "sex": pa.array(["female", "male"]).take(male.astype(np.int8)),
                "premium": rng.lognormal(5.2 + 0.15 * male, 0.45 + 0.1 * male),
                "exposure": rng.uniform(0.02, 1, size),
            }
        )
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    if writer:
        writer.close()


def large_file(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        write_portfolio(source, rows)
        os.sync()
        rewrite, _ = run([sys.executable, "-c", REWRITE, source, output])
        output.unlink()
        repair, peak = run([EQUIPORT, "repair", source, *COLUMNS, "--output", output], MEMORY_CAP)
        print(
            f"- {rows:,} rows, {source.stat().st_size / 1e9:.2f} GB: {duration(repair)} "
            f"and {peak / 1e6:.0f} MB, "
            f"{repair / rewrite:.2f}x the {duration(rewrite)} of reading and rewriting"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000_000, 100_000_000])
    start_up()
    header("`equiport repair`, start-up included")
    for count in (1500, 700_000):
        commands(count)
    print("\n### `equiport repair` under a 2 GB cap on address space (target: within 3x)\n")
    for count in parser.parse_args().rows:
        large_file(count)
