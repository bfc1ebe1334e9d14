"""Opening saved models of every kind and every format."""

import os
from typing import Any

import numpy as np

import equiport
from equiport import _storage
from equiport._model import Model
from equiport.errors import ModelFileError


def _fair_score_from_format_1(fitted: dict[str, Any]) -> dict[str, Any]:
    score = {key: fitted[key] for key in ("knots", "price_of_fairness")}
    return {key: fitted[key] for key in ("groups", "group_names", "shares")} | {
        "weight": 1.0,
        "rows": None,
        "refinements": {},
        "scores": [
            score | {"name": fitted["score_name"], "summary": None, "law": None, "resolution": 0}
        ],
    }


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model written by its `save` method. No code in the file is run."""
    version, kind, state = _storage.read(path)
    model_class = getattr(equiport, kind, None)
    if not (isinstance(model_class, type) and issubclass(model_class, Model)):
        raise ModelFileError(f"{path} holds a {kind}, which this equiport does not have; upgrade")
    model = object.__new__(model_class)
    try:
        if (version, kind) == (1, "FairScore"):
            state["fitted"] = _fair_score_from_format_1(state["fitted"])
        model.__setstate__(state)
        model._require_fitted()
        with np.errstate(all="ignore"):
            model._rehearse()
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise _storage.damaged(path, error) from error
    return model
