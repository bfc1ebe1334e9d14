"""The pieces of a fitted model, as dataclasses that turn into plain state and back."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar, dataclass_transform

import numpy as np

_Class = TypeVar("_Class", bound=type)
_PARTS: dict[str, type] = {}


@dataclass_transform(frozen_default=True)
def part(cls: _Class) -> _Class:
    """Make a frozen dataclass that can be saved. Its name and fields are part of the saved format."""
    _PARTS[cls.__name__] = cls
    dataclass(frozen=True, eq=False)(cls)
    return cls


def pack(value: Any) -> Any:
    if type(value) in _PARTS.values():
        return {"$part": type(value).__name__} | {
            f.name: pack(getattr(value, f.name)) for f in fields(value)
        }
    return [pack(item) for item in value] if type(value) in (list, tuple) else value


def unpack(state: Any) -> Any:
    if isinstance(state, np.ndarray) and not np.isfinite(state).all():
        raise ValueError("an array is not finite")
    if isinstance(state, dict) and "$part" in state:
        return _PARTS[state["$part"]](
            **{key: unpack(item) for key, item in state.items() if key != "$part"}
        )
    return [unpack(item) for item in state] if isinstance(state, list) else state
