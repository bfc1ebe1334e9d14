"""Models saved by every released format open, and give the results that they gave then."""

import json

import numpy as np
import pytest

import equiport as eq
from equiport._model import Model
from saved_models import FOLDER, KINDS, new_rows

FILES = sorted(FOLDER.glob("*/*.equiport"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_results_are_unchanged_and_survive_another_save(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model = eq.load(path)
    model.save(tmp_path / "again")
    for opened in (model, eq.load(tmp_path / "again")):
        results = np.asarray(KINDS[path.stem][1](opened, new_rows()), dtype=float)
        np.testing.assert_allclose(results, expected, rtol=1e-9, atol=1e-12)


def test_every_kind_of_model_has_a_file():
    public = (getattr(eq, name) for name in eq.__all__)
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Model)}
    assert {type(eq.load(path)) for path in FILES} == kinds
    assert {path.stem for path in FILES} == set(KINDS)
