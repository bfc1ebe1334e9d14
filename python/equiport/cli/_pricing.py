"""The `repair` and `apply` commands."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import equiport as eq
from equiport._inputs import FloatArray, levels_of
from equiport.cli import _display
from equiport.cli._input import InputFile, opened
from equiport.cli._options import Columns, Reading, Repairing
from equiport.cli._rows import (
    Gathering,
    Rows,
    in_summary,
    names_in,
    only_score,
    read_portfolios,
    read_whole,
)
from equiport.errors import InputError
from equiport.fairness._portfolio import Portfolio, require_rows
from equiport.files import Cells, check_output, simplified, writing

Model = eq.FairScore | eq.BlindScore


def new_model(columns: Columns, repairing: Repairing) -> Model:
    if columns.group_proba:
        if repairing != Repairing():
            raise InputError("a blind repair, with --group-proba, takes none of the refinements")
        return eq.BlindScore()
    limits = repairing.max_change
    return eq.FairScore(
        family=repairing.family,
        credibility=repairing.credibility,
        max_change=limits[0] if limits and len(limits) == 1 else limits,
        ties="mean" if repairing.id_column is None else "split",
        seed=repairing.seed,
        domain=repairing.domain,
    )


def _as_group_name(name: str, columns: Columns) -> str:
    return next(
        (group for group in columns.group or () if simplified(group) == simplified(name)), name
    )


def _as_epsilon(texts: list[str] | None, columns: Columns) -> float | dict[str, float]:
    try:
        if not texts or (len(texts) == 1 and "=" not in texts[0]):
            return float(texts[0]) if texts else 0.0
        pairs = (text.rsplit("=", 1) for text in texts)
        return {_as_group_name(name, columns): float(share) for name, share in pairs}
    except ValueError:
        raise InputError(
            f"--epsilon is {' '.join(texts or ())}; give one share such as 0.2, or COL=SHARE for each --group"
        ) from None


class _Quoting(NamedTuple):
    """A fitted model, and the file's names for the columns that it needs."""

    model: Model
    scores: list[str]
    given: list[str]
    id_column: str | None
    steps: Sequence[str] = ()

    @property
    def added(self) -> list[str]:
        steps = [f"{self.scores[0]}_after_{name}" for name in self.steps]
        return [f"{name}_fair" for name in self.scores] + steps

    def prices(self, cells: Cells) -> list[FloatArray]:
        """Return the columns to add."""
        model, scores = self.model, [cells.numbers(name) for name in self.scores]
        if isinstance(model, eq.BlindScore):
            names = model.probability_names_ or self.given
            return [
                model.transform(
                    scores[0], dict(zip(names, map(cells.numbers, self.given), strict=True))
                )
            ]
        labels = map(cells.labels, self.given, zip(*map(levels_of, model.groups_), strict=True))
        groups = dict(zip(model.group_names_ or self.given, labels, strict=True))
        ids = self.id_column and cells.ids(self.id_column)
        if len(scores) > 1:
            return list(model.transform(np.column_stack(scores), groups, ids=ids).T)
        prices = [model.transform(scores[0], groups, ids=ids)]
        if self.steps:
            prices += list(model.steps(scores[0], groups, self.steps, ids=ids).to_numpy().T[1:])
        return prices

    def check(self, file: InputFile) -> None:
        for name in self.added:
            if simplified(name) in map(simplified, file.source.names):
                raise InputError(f"there is already a column {name!r}; rename or remove it")


class _Priced(NamedTuple):
    table: pa.Table
    # For each score, if the repair is to be reported: the prices, and their weighted squared change.
    parts: list[Portfolio | None]
    squares: list[float]


def _price(cells: Cells, quoting: _Quoting, columns: Columns | None, summarise: bool) -> _Priced:
    prices, priced = quoting.prices(cells), _Priced(cells.table, [], [])
    if columns is not None:
        rows = Rows.of(cells, columns)
        for scores, fair in zip(rows.scores.values(), prices, strict=False):
            part, squares = rows.portfolio(fair), (fair - scores.values) ** 2
            priced.parts.append(in_summary(part) if summarise else part)
            priced.squares.append(
                float(np.sum(squares if rows.weights is None else squares * rows.weights.values))
            )
    table = cells.table
    for name, values in zip(quoting.added, prices, strict=True):
        table = table.append_column(name, pa.array(values))
    return priced._replace(table=table)


def _write(
    file: InputFile,
    output: Path,
    quoting: _Quoting,
    columns: Columns | None = None,
    summarise: bool = False,
) -> Iterator[_Priced]:
    work = functools.partial(_price, quoting=quoting, columns=columns, summarise=summarise)
    with ExitStack() as stack:
        write = None
        for priced in file.map("writing", work):
            # The decimal mark is known only once a piece has been read.
            write = write or stack.enter_context(writing(output, file.source, file.mark))
            write(priced.table)
            yield priced


def _fit(
    file: InputFile, model: Model, columns: Columns, budget: float | None, id_column: str | None
) -> list[Portfolio]:
    """Fit the model, and return the portfolio of each score."""
    if isinstance(model, eq.FairScore) and budget is None:
        portfolios = read_portfolios(file, columns)
        model.fit(dict(zip(columns.score, portfolios, strict=True)), None)
        return portfolios
    only_score(columns, "a blind repair" if budget is None else "--budget")
    cells = read_whole(file, names_in(columns, id_column))
    rows = Rows.of(cells, columns)
    model.fit(rows.score, rows.group_proba or rows.groups, rows.weights)
    if budget is not None:
        model.epsilon = eq.epsilon_for_budget(
            rows.score,
            rows.groups,
            group_proba=rows.group_proba,
            sample_weight=rows.weights,
            budget=budget,
            model=model,
            ids=id_column and cells.ids(id_column),
        )
    return [require_rows(rows.portfolio(rows.score))]


def repair(
    path: Path,
    columns: Columns,
    repairing: Repairing,
    epsilon: list[str] | None,
    budget: float | None,
    steps: list[str] | None,
    output: Path,
    save: Path | None,
    reading: Reading,
) -> None:
    check_output(output, [path], table=True)
    if save is not None:
        check_output(save, [path, output], table=False)
    if epsilon and budget is not None:
        raise InputError("give --epsilon or --budget, not both")
    if steps and (columns.group_proba or len(columns.score) > 1):
        raise InputError("--steps needs one --score, and no --group-proba")
    names = names_in(columns, repairing.id_column)
    model = new_model(columns, repairing).set_params(epsilon=_as_epsilon(epsilon, columns))
    order = [_as_group_name(name, columns) for name in steps or ()]
    quoting = _Quoting(
        model, columns.score, columns.group_proba or columns.group or [], repairing.id_column, order
    )
    with opened(path, names, reading) as file:
        quoting.check(file)
        portfolios = _fit(file, model, columns, budget, repairing.id_column)
        summarise = portfolios[0].is_summary
        before = [eq.audit(portfolio, resamples=0) for portfolio in portfolios]
        del portfolios
        after, squares, count = [Gathering() for _ in before], np.zeros(len(before)), 0
        for priced in _write(file, output, quoting, columns, summarise):
            squares, count = squares + priced.squares, count + len(priced.table)
            for gathering, part in zip(after, priced.parts, strict=True):
                gathering.add(part)
    if save is not None:
        model.save(save)
    for old, new, square in zip(before, after, squares, strict=True):
        _display.repair(old, eq.audit(new.result(), resamples=0), (square / old.weight) ** 0.5)
    _display.model_notes(model, chose_epsilon=budget is not None)
    _display.say(f"\nWrote {count:,} rows with {', '.join(quoting.added)} to {output}.")
    if save is not None:
        _display.say(f"Saved the model to {save}.")


def apply(
    model_path: Path,
    path: Path,
    output: Path,
    scores: list[str] | None,
    given: list[str] | None,
    id_column: str | None,
    reading: Reading,
) -> None:
    check_output(output, [path, model_path], table=True)
    model = eq.load(model_path)
    if not isinstance(model, Model):
        raise InputError(
            f"{model_path} holds a {type(model).__name__}; apply needs a FairScore or a BlindScore"
        )
    fitted_scores: list[Any] = (
        model.score_name_ if isinstance(model.score_name_, list) else [model.score_name_]
    )
    if isinstance(model, eq.BlindScore):
        option, fitted, count = (
            "--group-proba",
            model.probability_names_,
            len(model.probability_names_ or given or ()),
        )
    else:
        option, fitted, count = "--group", model.group_names_, len(levels_of(model.groups_[0]))
        if model.ties == "split" and id_column is None:
            raise InputError(f"{model_path} splits ties by policy id; give --id-column")
    scores, given = scores or fitted_scores, given or fitted
    if None in scores or given is None:
        raise InputError(f"{model_path} was fitted on unnamed columns; give --score and {option}")
    for name, columns, needed in [("--score", scores, len(fitted_scores)), (option, given, count)]:
        if len(columns) != needed:
            raise InputError(
                f"the model needs {name} {needed} time(s), once for each column fitted"
            )
    quoting = _Quoting(model, scores, given, id_column)
    with opened(path, [*scores, *given, id_column], reading) as file:
        quoting.check(file)
        rows = sum(len(priced.table) for priced in _write(file, output, quoting))
    _display.say(f"Wrote {rows:,} rows with {', '.join(quoting.added)} to {output}.")
