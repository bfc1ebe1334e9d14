"""What the commands do."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import equiport as eq
from equiport._inputs import FloatArray
from equiport.cli import Columns, Reading, _display
from equiport.errors import InputError
from equiport.files import TableFile, check_output, read_table


class Rows(NamedTuple):
    scores: Any
    groups: Any
    weights: Any


@contextmanager
def opened(
    path: Path, wanted: Sequence[str | None], reading: Reading, *, only_wanted: bool = False
) -> Iterator[TableFile]:
    """Read a file, and name it in any complaint about its contents."""
    names = [name for name in wanted if name is not None]
    try:
        yield read_table(
            path, names, encoding=reading.encoding, decimal=reading.decimal, only_wanted=only_wanted
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _rows(source: TableFile, columns: Columns) -> Rows:
    return Rows(
        source.numbers(columns.score),
        {name: source.labels(name) for name in columns.group},
        None if columns.weight is None else source.numbers(columns.weight),
    )


def _audit(rows: Rows, outcome: Any = None) -> eq.Audit:
    return eq.audit(rows.scores, rows.groups, sample_weight=rows.weights, outcome=outcome)


def _show_repair(model: eq.FairScore, rows: Rows, fair: FloatArray) -> None:
    weights = None if rows.weights is None else np.asarray(rows.weights)
    change = np.sqrt(np.average((fair - np.asarray(rows.scores)) ** 2, weights=weights))
    _display.repair(model, _audit(rows), _audit(rows._replace(scores=fair)), float(change))


def audit(
    path: Path, columns: Columns, outcome: str | None, reading: Reading, *, as_json: bool
) -> None:
    wanted = [columns.score, *columns.group, columns.weight, outcome]
    with opened(path, wanted, reading, only_wanted=True) as source:
        result = _audit(
            _rows(source, columns), None if outcome is None else source.numbers(outcome)
        )
    if as_json:
        print(json.dumps({"score": columns.score, **result.to_dict()}, indent=2))
    else:
        _display.audit(result, columns.score)


def repair(
    path: Path, columns: Columns, epsilon: float, output: Path, save: Path | None, reading: Reading
) -> None:
    check_output(output, [path], table=True)
    if save is not None:
        check_output(save, [path, output], table=False)
    added = f"{columns.score}_fair"
    with opened(path, [columns.score, *columns.group, columns.weight], reading) as source:
        source.check_new_column(added)
        rows = _rows(source, columns)
        model = eq.FairScore(epsilon)
        fair = model.fit_transform(*rows)
        source.write(output, {added: fair})
    if save is not None:
        model.save(save)
    _show_repair(model, rows, fair)
    _display.say(f"\nWrote {len(fair):,} rows with {added} to {output}.")
    if save is not None:
        _display.say(f"Saved the model to {save}.")


def apply(
    model_path: Path,
    path: Path,
    output: Path,
    score: str | None,
    group: list[str] | None,
    reading: Reading,
) -> None:
    check_output(output, [path, model_path], table=True)
    model = eq.load(model_path)
    if not isinstance(model, eq.FairScore):
        raise InputError(f"{model_path} holds a {type(model).__name__}; apply needs a FairScore")
    score, group = score or model.score_name_, group or model.group_names_
    if score is None or group is None:
        raise InputError(f"{model_path} was fitted on unnamed columns; give --score and --group")
    levels = list(zip(*(k if isinstance(k, tuple) else (k,) for k in model.groups_), strict=True))
    if len(group) != len(levels):
        raise InputError(f"the model has {len(levels)} attribute(s); give --group once for each")
    added = f"{score}_fair"
    with opened(path, [score, *group], reading) as source:
        source.check_new_column(added)
        labels = map(source.labels, group, levels)
        groups = dict(zip(model.group_names_ or group, labels, strict=True))
        fair = model.transform(source.numbers(score), groups)
        source.write(output, {added: fair})
    _display.say(f"Wrote {len(fair):,} rows with {added} to {output}.")


def demo(rows: int, seed: int) -> None:
    if rows < 100:
        raise InputError(f"--rows must be at least 100, not {rows}")
    policies = eq.datasets.motor_portfolio(rows, seed=seed)
    fitted, new = (
        Rows(part["premium"], part["sex"], part["exposure"])
        for part in (policies[: rows * 3 // 4], policies[rows * 3 // 4 :])
    )
    _display.say(
        f"{rows:,} synthetic motor policies. The premium never uses sex, but it rates mileage and "
        "engine power, which differ by sex. Three quarters of the policies are used for fitting."
    )
    _display.heading("1. Audit")
    _display.audit(_audit(fitted), "premium")

    _display.heading("2. Repair")
    model = eq.FairScore().fit(*fitted)
    _show_repair(model, fitted, model.transform(fitted.scores, fitted.groups))

    _display.heading("3. Price the policies that were held out")
    fair = model.transform(new.scores, new.groups)
    before, after = (
        eq.unfairness(scores, new.groups, sample_weight=new.weights)
        for scores in (new.scores, fair)
    )
    _display.say(f"Unfairness (Wasserstein) goes from {before:.2f} to {after:.2f}.")
    for sex in model.groups_:
        _display.say(f"A {sex} driver quoted 400.00 now pays {model.transform(400, sex)[0]:.2f}.")
    _display.say(
        "\nOn your own file:\n  equiport repair FILE --score COL --group COL --output fair.csv"
    )
