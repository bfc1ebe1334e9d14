"""The `equiport` command. Each command imports what it needs, so that `--help` stays quick."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cyclopts import App, Parameter

from equiport import __version__
from equiport.errors import EquiportError

app = App(
    name="equiport",
    help="Measure and remove unfairness in model scores.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_none",
)


@Parameter(name="*", group="Reading CSV")
@dataclass(frozen=True, kw_only=True)
class Reading:
    encoding: str = "utf-8"
    "The file's text encoding, such as cp1252 or utf-16."
    decimal: Literal[".", ","] | None = None
    "The decimal mark, for numbers such as 1.234 that can be read both ways."


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Columns:
    score: str
    "The column of scores or premiums."
    group: list[str]
    "The column of a sensitive attribute. Repeat it for several."
    weight: str | None = None
    "The column of exposures or other weights."


_DEFAULT_READING = Reading()


@app.command(sort_key=0)
def demo(*, rows: int = 200_000, seed: int = 0) -> None:
    """Audit and repair a synthetic motor portfolio.

    Parameters
    ----------
    rows
        The number of policies.
    seed
        The seed that determines them.
    """
    from equiport.cli import _jobs

    _jobs.demo(rows, seed)


@app.command(sort_key=1)
def audit(
    file: Path,
    /,
    *,
    columns: Columns,
    outcome: str | None = None,
    json: bool = False,
    reading: Reading = _DEFAULT_READING,
) -> None:
    """Compare the groups' scores, by every measure.

    Parameters
    ----------
    file
        A CSV or Parquet file.
    outcome
        The column that the score predicts, in the score's unit, for actual over expected.
    json
        Print JSON instead of a table.
    """
    from equiport.cli import _jobs

    _jobs.audit(file, columns, outcome, reading, as_json=json)


@app.command(sort_key=2)
def repair(
    file: Path,
    /,
    *,
    columns: Columns,
    output: Path,
    epsilon: float = 0.0,
    save: Path | None = None,
    reading: Reading = _DEFAULT_READING,
) -> None:
    """Fit a repair, and write the file again with the column SCORE_fair.

    Parameters
    ----------
    file
        A CSV or Parquet file.
    output
        The CSV or Parquet file to write.
    epsilon
        The share of the original score to keep: 0 is the full repair.
    save
        Where to save the model, for `equiport apply`.
    """
    from equiport.cli import _jobs

    _jobs.repair(file, columns, epsilon, output, save, reading)


@app.command(sort_key=3)
def apply(
    model: Path,
    file: Path,
    /,
    *,
    output: Path,
    score: str | None = None,
    group: list[str] | None = None,
    reading: Reading = _DEFAULT_READING,
) -> None:
    """Price new rows with a saved repair, adding the column SCORE_fair.

    Parameters
    ----------
    model
        A model from `equiport repair --save` or `FairScore.save`.
    file
        A CSV or Parquet file.
    output
        The CSV or Parquet file to write.
    score
        The column of scores, if not named as at the fit.
    group
        The attribute columns, in the fit's order, if not named as at the fit.
    """
    from equiport.cli import _jobs

    _jobs.apply(model, file, output, score, group, reading)


@app.command(sort_key=4)
def counterfactual(
    file: Path,
    /,
    *,
    graph: Path,
    sensitive: str,
    baseline: str,
    output: Path,
    resolving: list[str] | None = None,
    categorical: list[str] | None = None,
    weight: str | None = None,
    id_column: str | None = None,
    estimator: Literal["auto", "kernel", "linear"] = "auto",
    seed: int = 0,
    save: Path | None = None,
    reading: Reading = _DEFAULT_READING,
) -> None:
    """Write the file again, with every row as it would have been in the baseline group.

    Parameters
    ----------
    file
        A CSV or Parquet file.
    graph
        A text file with a line `cause -> effect` for each edge.
    sensitive
        The column of the sensitive attribute.
    baseline
        The group to move to.
    output
        The CSV or Parquet file to write.
    resolving
        A node that keeps its values. Repeat it for several.
    categorical
        A column of numbers that are only codes. Repeat it for several.
    weight
        The column of exposures or other weights.
    id_column
        The column that random choices are keyed on; by default, all of them.
    estimator
        How to estimate each node's law.
    seed
        The seed of the random choices.
    save
        Where to save the model, for `equiport.load`.
    """
    from equiport.cli import _counterfactual

    roles = _counterfactual.Roles(
        sensitive, baseline, resolving or [], categorical or [], weight, id_column
    )
    _counterfactual.run(file, graph, roles, estimator, seed, output, save, reading)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments)
    except (EquiportError, OSError) as error:
        # The library counts rows from 0; people who look at a file count from 1.
        message = re.sub(r"at index (\d+)", lambda m: f"in data row {int(m[1]) + 1}", str(error))
        sys.exit(f"equiport: {message}")
