"""The `export` command."""

from pathlib import Path

import pyarrow as pa

import equiport as eq
from equiport._atomic import replacing
from equiport.cli import _display
from equiport.errors import InputError
from equiport.files import Source, check_output, writing


def run(
    path: Path, output: Path, dialect: str, score: str | None, groups: list[str] | None
) -> None:
    as_sql = output.suffix.lower() == ".sql"
    check_output(output, [path], table=not as_sql)
    model = eq.load(path)
    if not isinstance(model, eq.FairScore):
        raise InputError(f"{path} holds a {type(model).__name__}; export needs a FairScore")
    if as_sql:
        with replacing(output) as temporary:
            temporary.write_text(model.to_sql(score, groups, dialect) + "\n", "utf-8", newline="")
    else:
        knots = model.to_table(score)
        table = pa.table([pa.array(column.tolist()) for _, column in knots.items()], list(knots))
        with writing(output, Source(table.column_names), ".") as write:
            write(table)
    _display.say(f"Wrote {output}.")
