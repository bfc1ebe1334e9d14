"""The exceptions that equiport raises."""


class EquiportError(Exception):
    """The base of every exception below."""


class InputError(EquiportError, ValueError):
    """An argument or a file holds a value that cannot be used."""


class InputTypeError(EquiportError, TypeError):
    """An argument is of a kind that cannot be used."""


class NotFittedError(EquiportError, ValueError, AttributeError):
    """A model was used before `fit`."""


class ModelFileError(EquiportError, ValueError):
    """A file is not a whole saved model that this version can open."""


class TooLargeError(EquiportError, ValueError, MemoryError):
    """A request is past a stated limit, or would not fit in memory."""


class InfeasibleError(EquiportError, ValueError):
    """Forbidden pairs leave no plan: `rows` and `columns` are the members that show it."""

    rows: list[int]
    columns: list[int]


class ConvergenceError(EquiportError, RuntimeError):
    """A solver could not reach the accuracy that it promises."""
