"""What every repair and map shares: scikit-learn's parameter conventions, saving and loading."""

import html
import inspect
import os
import reprlib
from typing import Any, ClassVar, Self

from equiport._inputs.numbers import realigned
from equiport.errors import InputError, NotFittedError


class Model:
    """Parameters are the constructor's arguments, and are checked when they are used.

    scikit-learn's own base class would make `import equiport` several times slower.
    """

    _kind: ClassVar[str]
    _fitted: dict[str, Any] | None = None

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("equiport."):
            cls._kind = cls.__name__

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments."""
        if unknown := params.keys() - self.get_params().keys():
            raise InputError(f"{self._kind} has no parameter {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        changed = (
            f"{k}={v!r}"
            for k, v in self.get_params().items()
            if repr(v) != repr(defaults[k].default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def _repr_html_(self) -> str:
        shorten = reprlib.Repr()
        shorten.maxlist = shorten.maxdict = 12
        shorten.maxstring = shorten.maxother = 200
        rows = "".join(
            f"<tr><th>{name}</th><td style='text-align:left'>{html.escape(shorten.repr(value))}</td></tr>"
            for name, value in self._fitted_attributes().items()
            if value is not None
        )
        state = "" if self._fitted else " (not fitted)"
        return f"<div><code>{html.escape(repr(self))}</code>{state}<table>{rows}</table></div>"

    def _fitted_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name[-1] == "_" != name[0]}

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to exactly `path`, for `equiport.load`."""
        from equiport import _storage

        self._require_fitted()
        _storage.write(path, self._kind, self.__getstate__())

    def _require_fitted(self) -> None:
        if self._fitted is None:
            raise NotFittedError(f"this {self._kind} is not fitted yet; call fit first")

    def _restore(self, fitted: dict[str, Any]) -> None:
        """Check what was fitted, given as arrays and JSON values, and set attributes from it."""
        raise NotImplementedError

    def _rehearse(self) -> None:
        """Apply the model to rows of its own, to find faults in a loaded state that `_restore` cannot."""

    def _adopt(self, fitted: dict[str, Any]) -> Self:
        """Become fitted. `fit` ends here too, so a loaded model cannot differ from a fresh one."""
        self._restore(fitted)
        self._fitted = fitted
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {"params": self.get_params(), "fitted": self._fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["params"])
        if state["fitted"] is not None:
            self._adopt(realigned(state["fitted"]))
