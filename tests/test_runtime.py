"""Long calls are good guests."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import equiport as eq


def long_repair(rng):
    scores, groups = rng.random(12_000_000), rng.integers(0, 50, 12_000_000, dtype=np.int8)
    return lambda: eq.FairScore().fit(scores, groups)


def long_exact(rng):
    x, y = rng.normal(size=(2, 200_000, 5))
    return lambda: eq.solve_points(x, y)


def long_sinkhorn(rng):
    x, y = rng.normal(size=(2, 100_000, 2))
    return lambda: eq.solve_points(x, y, reg=1)


@pytest.fixture(scope="module", params=[long_repair, long_exact, long_sinkhorn])
def long_call(request):
    return request.param(np.random.default_rng(0))


def test_ctrl_c_stops_a_call_that_has_released_the_gil(long_call, threads):
    threads(1)
    running, finished = threading.Event(), []

    def press_ctrl_c():
        if running.wait(60):
            os.kill(os.getpid(), signal.SIGINT)

    presser = threading.Thread(target=press_ctrl_c)
    presser.start()
    with eq.report_progress(lambda *_: running.set()), pytest.raises(KeyboardInterrupt):
        finished.append(long_call())
    presser.join()
    assert not finished
    assert eq.wasserstein_1d(np.zeros(100_000), np.ones(100_000)) == pytest.approx(1)


def test_an_error_in_the_progress_callback_stops_the_call(long_call, threads):
    threads(1)

    def stop(stage, share):
        raise LookupError(stage, share)

    with eq.report_progress(stop), pytest.raises(LookupError) as caught:
        long_call()
    stage, share = caught.value.args
    assert isinstance(stage, str)
    assert 0 <= share <= 1


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_thread_count_comes_from_the_environment():
    code = "import equiport; print(equiport.get_num_threads())"
    assert run_python(code, EQUIPORT_NUM_THREADS="5").stdout == "5\n"
    assert "EQUIPORT_NUM_THREADS must be" in run_python(code, EQUIPORT_NUM_THREADS="many").stderr


def test_importing_loads_no_heavy_library():
    loaded = run_python(
        "import equiport, sys; equiport.FairScore, equiport.solve; print(*sys.modules)"
    ).stdout.split()
    assert "equiport._core" in loaded
    assert not {"pandas", "pyarrow", "scipy", "sklearn", "narwhals"} & set(loaded)
