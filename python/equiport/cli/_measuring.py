"""The `audit` and `frontier` commands."""

import json
from pathlib import Path
from typing import Any

import equiport as eq
from equiport.cli import _display
from equiport.cli._input import opened
from equiport.cli._options import Columns, Reading, Repairing
from equiport.cli._pricing import new_model
from equiport.cli._rows import Rows, names_in, only_score, read_portfolios, read_whole
from equiport.fairness._portfolio import require_rows
from equiport.files import check_output


def audit(
    path: Path,
    columns: Columns,
    outcome: str | None,
    repaired: str | None,
    options: dict[str, Any],
    html: Path | None,
    reading: Reading,
    *,
    as_json: bool,
) -> None:
    score, names = only_score(columns, "audit"), names_in(columns, outcome, repaired)
    if html is not None:
        check_output(html, [path], table=False)
    with opened(path, names, reading) as file:
        if repaired is None and not options["resamples"]:
            (portfolio,) = read_portfolios(file, columns, outcome)
            result = eq.audit(portfolio, **options)
        else:
            cells = read_whole(file, names)
            rows = Rows.of(cells, columns)
            portfolio = require_rows(rows.portfolio(rows.score, outcome and cells.numbers(outcome)))
            result = eq.audit(portfolio, repaired=repaired and cells.numbers(repaired), **options)
    if html is not None:
        result.to_html(html)
    if as_json:
        print(json.dumps({"score": score, **result.to_dict()}, indent=2))
    else:
        _display.audit(result)
        if html is not None:
            _display.say(f"\nWrote the report to {html}.")


def frontier(
    path: Path,
    columns: Columns,
    outcome: str | None,
    repairing: Repairing,
    options: dict[str, Any],
    reading: Reading,
    *,
    as_json: bool,
) -> None:
    only_score(columns, "frontier")
    model, names = new_model(columns, repairing), names_in(columns, outcome, repairing.id_column)
    with opened(path, names, reading) as file:
        cells = read_whole(file, names)
        rows = Rows.of(cells, columns)
        table = eq.frontier(
            rows.score,
            rows.groups,
            group_proba=rows.group_proba,
            sample_weight=rows.weights,
            outcome=outcome and cells.numbers(outcome),
            model=model,
            ids=repairing.id_column and cells.ids(repairing.id_column),
            **options,
        )
    if as_json:
        print(json.dumps(table.to_dict("records"), indent=2))
    else:
        _display.frontier(table)
