"""Timing, memory and reporting, shared by the benchmarks."""

import multiprocessing
import re
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def best_time(work: Callable[[], Any], budget: float = 1.0, repeats: int = 3) -> tuple[float, Any]:
    """Return the least time of several runs, and a result. Slow work runs fewer times."""
    best, spent, runs = float("inf"), 0.0, 0
    while spent < budget or (runs < repeats and spent < 10 * budget):
        result = None  # frees the last result before the next is made
        start = time.perf_counter()
        result = work()
        elapsed = time.perf_counter() - start
        best, spent, runs = min(best, elapsed), spent + elapsed, runs + 1
    return best, result


def in_child(work: Callable[[], Any], timeout: float) -> Any:
    """Run `work` in a forked process, and return None if it takes longer than `timeout`."""

    def run(pipe: Connection) -> None:
        pipe.send(work())

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=run, args=(sender,))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(timeout) else None
    finally:
        child.kill()
        child.join()


def _status_bytes(field: str) -> int:
    match = re.search(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())
    assert match
    return 1024 * int(match[1])


def extra_memory(work: Callable[[], Any]) -> tuple[int, Any]:
    """Return how far `work` raises the resident memory at its peak (Linux only), and its result."""
    import ctypes

    ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    result = work()
    return _status_bytes("VmHWM") - before, result


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def header(title: str) -> None:
    print(f"\n### {title}\n\n| Work | equiport | Peer | Ratio | Target |\n|---|---|---|---|---|")


def compare(work: str, ours: float, peer_name: str, peer: float, target: float) -> None:
    verdict = f"{target:g}x" + ("" if peer / ours >= target else ", missed")
    cells = [work, duration(ours), f"{peer_name} {duration(peer)}", f"{peer / ours:.1f}x", verdict]
    print("| " + " | ".join(cells) + " |", flush=True)
