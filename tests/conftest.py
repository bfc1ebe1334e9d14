import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import equiport as eq

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data that sits beside the checkout."""
    if not SHARED.is_dir():
        reason = "the public data sets are not in ../shared"
        if os.environ.get("CI") == "true":
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED


@pytest.fixture(scope="session")
def be_motor(shared):
    return pd.read_parquet(shared / "data" / "be_motor.parquet")


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture
def threads():
    yield eq.set_num_threads
    eq.set_num_threads(None)
