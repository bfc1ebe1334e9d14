"""The columns that a command names, gathered from a file's pieces into portfolios."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from equiport.cli._input import InputFile
from equiport.cli._options import Columns
from equiport.errors import InputError
from equiport.fairness._portfolio import Portfolio, concatenated, merged, read_part, require_rows
from equiport.files import Cells, check_spellings

# Up to this many rows are held in memory, and measured or fitted exactly.
EXACT_ROWS = 5_000_000
_UNMERGED_POINTS = 1 << 21


def names_in(columns: Columns, *others: str | None) -> list[str]:
    if not columns.group and not columns.group_proba:
        raise InputError("give --group, or --group-proba for groups that are only probable")
    names = [
        *columns.score,
        *(columns.group or ()),
        *(columns.group_proba or ()),
        columns.weight,
        *others,
    ]
    return [name for name in names if name is not None]


def only_score(columns: Columns, purpose: str) -> str:
    if len(columns.score) > 1:
        raise InputError(f"{purpose} takes one --score at a time")
    return columns.score[0]


class Rows(NamedTuple):
    """Some rows' columns, as the library takes them."""

    scores: dict[str, Any]
    groups: dict[str, Any] | None
    group_proba: dict[str, Any] | None
    weights: Any

    @classmethod
    def of(cls, cells: Cells, columns: Columns) -> "Rows":
        return cls(
            {name: cells.numbers(name) for name in columns.score},
            {name: cells.labels(name) for name in columns.group or ()} or None,
            {name: cells.numbers(name) for name in columns.group_proba or ()} or None,
            None if columns.weight is None else cells.numbers(columns.weight),
        )

    @property
    def score(self) -> Any:
        return next(iter(self.scores.values()))

    def portfolio(self, scores: Any, outcome: Any = None) -> Portfolio | None:
        """Group by the attributes if there are any, and else by the probabilities."""
        return read_part(
            scores, self.groups, self.weights, None if self.groups else self.group_proba, outcome
        )


def read_whole(file: InputFile, names: Sequence[str]) -> Cells:
    """Hold some columns of all the rows, for work that cannot be done on a summary."""
    tables = file.map("reading", functools.partial(Cells.select, names=names), names)
    return Cells(pa.concat_tables(list(tables)), file.notation)


def in_summary(part: Portfolio | None) -> Portfolio | None:
    return part if part is None or part.is_summary else part.summarised()


class Gathering:
    """Joins the parts of a portfolio: as rows while they are few enough, and then as a summary."""

    def __init__(self) -> None:
        self._parts: list[Portfolio] = []
        self.summarises = False

    def add(self, part: Portfolio | None) -> None:
        if part is None:
            return
        self._parts.append(part)
        held = sum(len(part.scores) for part in self._parts)
        self.summarises |= held > EXACT_ROWS or part.is_summary
        if self.summarises:
            self._parts = [in_summary(part) or part for part in self._parts]
            if sum(len(part.scores) for part in self._parts[1:]) > _UNMERGED_POINTS:
                self._parts = [require_rows(merged(self._parts))]

    def result(self) -> Portfolio:
        whole = require_rows(
            merged(self._parts) if self.summarises or not self._parts else concatenated(self._parts)
        )
        self._parts.clear()
        return whole


def _parts(
    cells: Cells, columns: Columns, outcome: str | None, summarise: bool
) -> list[Portfolio | None]:
    rows, actual = Rows.of(cells, columns), None if outcome is None else cells.numbers(outcome)
    parts = [rows.portfolio(scores, actual) for scores in rows.scores.values()]
    return list(map(in_summary, parts)) if summarise else parts


def gather(results: Iterable[Sequence[Portfolio | None]], count: int) -> list[Portfolio]:
    gatherings = [Gathering() for _ in range(count)]
    for parts in results:
        for gathering, part in zip(gatherings, parts, strict=True):
            gathering.add(part)
    return [gathering.result() for gathering in gatherings]


def read_portfolios(
    file: InputFile, columns: Columns, outcome: str | None = None
) -> list[Portfolio]:
    """Return a portfolio for each score."""
    summarise = file.is_remote or (file.source.row_count or 0) > EXACT_ROWS
    work = functools.partial(_parts, columns=columns, outcome=outcome, summarise=summarise)
    portfolios = gather(file.map("reading", work, names_in(columns, outcome)), len(columns.score))
    if file.source.typed_by_people:
        for attribute in portfolios[0].attributes:
            check_spellings(attribute.labels, attribute.name or "")
    return portfolios
