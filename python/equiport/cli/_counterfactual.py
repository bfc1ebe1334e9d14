"""The `counterfactual` command."""

from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

import equiport as eq
from equiport._inputs import as_attributes
from equiport.cli import _display
from equiport.cli._input import opened
from equiport.cli._options import Reading
from equiport.counterfactual._graph import Parents, as_parents, parse_edges
from equiport.errors import InputError
from equiport.files import Cells, check_output, simplified, spelled, writing


class Roles(NamedTuple):
    sensitive: str
    baseline: str
    resolving: list[str]
    categorical: list[str]
    weight: str | None
    id_column: str | None


def _read_graph(path: Path) -> Parents:
    """Read a graph. Its names are simplified, as the columns that they match are."""
    try:
        edges = parse_edges("\n".join(map(simplified, path.read_text("utf-8-sig").splitlines())))
        return as_parents(edges)
    except (InputError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from error


def run(
    path: Path,
    graph_path: Path,
    roles: Roles,
    estimator: str,
    seed: int,
    output: Path,
    save: Path | None,
    reading: Reading,
) -> None:
    check_output(output, [path, graph_path], table=True)
    if save is not None:
        check_output(save, [path, graph_path, output], table=False)
    if reading.scheduler is not None:
        raise InputError("counterfactual fits in memory, and takes no --scheduler")
    graph, sensitive = _read_graph(graph_path), simplified(roles.sensitive)
    with opened(path, [*graph, sensitive, roles.weight, roles.id_column], reading) as file:
        source = Cells(file.source.read(), file.notation)
        others = zip(map(simplified, source.table.column_names), source.table.columns, strict=True)
        keyed_on = {name: column for name, column in others if not pa.types.is_nested(column.type)}
        data = pa.table(keyed_on | {name: source.typed(name) for name in graph})
        groups = as_attributes(source.typed(sensitive))[0].labels
        transport = eq.SequentialTransport(
            graph,
            sensitive,
            next(
                (group for group in groups if spelled(group) == spelled(roles.baseline)),
                roles.baseline,
            ),
            list(map(simplified, roles.resolving)),
            estimator,
            kinds=dict.fromkeys(map(simplified, roles.categorical), "categorical"),
            id_column=roles.id_column and simplified(roles.id_column),
            seed=seed,
        )
        weights = None if roles.weight is None else source.numbers(roles.weight)
        moved = transport.fit_transform(data, weights)
        for name in (sensitive, *transport.moved_):
            source.replace(name, data[name], moved[name])
        with writing(output, file.source, source.mark, source.table) as write:
            write(source.table)
    if save is not None:
        transport.save(save)
    _display.diagnostics(transport.diagnose(data, weights))
    _display.say(
        f"\nWrote {len(data):,} rows, as they would be with {sensitive} = {roles.baseline}, to {output}."
    )
