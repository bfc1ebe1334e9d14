"""Results as text and tables on a terminal."""

import math
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

import equiport as eq

_MEASURES = {
    "wasserstein": "Wasserstein",
    "ks": "Kolmogorov-Smirnov",
    "tv": "total variation",
    "parity": "parity",
}
# A full repair that leaves more than this share of the unfairness is held back by ties.
_NOTABLE_REMAINDER = 0.02


def _console() -> Console:
    # Users' names and labels are printed as they are, never as markup.
    return Console(markup=False, emoji=False, highlight=False)


def say(text: str) -> None:
    _console().print(text)


def heading(text: str) -> None:
    _console().print(f"\n{text}", style="bold")


def _amount(value: float, scale: float) -> str:
    """Format `value` with the decimals that suit numbers the size of `scale`."""
    magnitude = math.floor(math.log10(abs(scale))) if scale else 0
    if not -7 < magnitude < 15:
        return f"{value:z.4e}"
    return f"{value:z,.{max(0, 5 - magnitude)}f}"


def _fraction(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _label(label: object) -> str:
    text = ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return text if text.isprintable() else repr(text)


def _table(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index else "left", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    # A narrow terminal may wrap lines, but must not cut digits off.
    console = _console()
    console.width = 10_000
    console.line()
    console.print(table)


def _by_attribute(result: eq.Audit) -> dict[str, list[dict[str, Any]]]:
    tables: dict[str, list[dict[str, Any]]] = {}
    for row in result.groups:
        tables.setdefault(row["attribute"], []).append(row)
    return tables


def _scale(result: eq.Audit) -> float:
    return float(max(abs(row["mean"]) + row["wasserstein"] for row in result.groups))


def _measure(result: eq.Audit, metric: str, scale: float) -> str:
    value = result.unfairness[metric]
    return _amount(value, scale) if metric == "wasserstein" else _fraction(value)


def _say_price(price: float, scale: float) -> None:
    root = _amount(math.sqrt(price), scale)
    say(f"Price of fairness: {_amount(price, price)} (mean squared change; its root is {root})")


def audit(result: eq.Audit, score: str) -> None:
    scale = _scale(result)
    weight = _amount(result.weight, result.weight)
    say(f"{score}: {result.rows:,} rows, weight {weight}, mean {_amount(result.mean, scale)}")
    for attribute, groups in _by_attribute(result).items():
        fractions = {"ratio": "ratio", "actual_over_expected": "A/E", "ks": "KS", "tv": "TV"}
        shown = {key: header for key, header in fractions.items() if key in groups[0]}
        rows = [
            [
                _label(group["group"]),
                f"{group['rows']:,}",
                f"{group['share']:.1%}",
                _amount(group["mean"], scale),
                *(_fraction(group[key]) for key in (*shown, "parity")),
                _amount(group["wasserstein"], scale),
            ]
            for group in groups
        ]
        _table([attribute, "rows", "share", "mean", *shown.values(), "parity", "Wasserstein"], rows)
    say("\nUnfairness (the group furthest from the pooled scores, summed over attributes)")
    for metric, name in _MEASURES.items():
        note = f" at threshold {_amount(result.threshold, scale)}" if metric == "parity" else ""
        say(f"  {name + ':':<20}{_measure(result, metric, scale)}{note}")
    _say_price(result.price_of_fairness, scale)


def diagnostics(table: Any) -> None:
    rows = [
        [
            _label(node),
            f"{row.skill:z.1%}",
            f"{row.miscalibration:.1%}",
            f"{row.outside_support:.2%}",
        ]
        for node, row in table.iterrows()
    ]
    _table(["moved column", "skill", "miscalibration", "outside support"], rows)


def repair(model: eq.FairScore, before: eq.Audit, after: eq.Audit, rms_change: float) -> None:
    scale = _scale(before)
    totals = [result.mean * result.weight for result in (before, after)]
    rows = [
        [f"Unfairness, {name}", _measure(before, metric, scale), _measure(after, metric, scale)]
        for metric, name in _MEASURES.items()
        if metric != "parity"  # its threshold would move with the repair
    ]
    rows += [
        [
            f"Mean, {old['attribute']} = {_label(old['group'])}",
            _amount(old["mean"], scale),
            _amount(new["mean"], scale),
        ]
        for old, new in zip(before.groups, after.groups, strict=True)
    ]
    rows.append(
        ["Total premium", *(_amount(total, scale * before.weight / 1e3) for total in totals)]
    )
    _table(["", "before", "after"], rows)
    say("")
    change = totals[1] - totals[0]
    relative = f" ({change / abs(totals[0]):+z.7%})" if totals[0] else ""
    say(f"Change in total premium: {_amount(change, scale)}{relative}")
    _say_price(model.price_of_fairness_, scale)
    say(f"Root mean squared change made: {_amount(rms_change, scale)}")
    if model.knot_error_:
        say(
            f"Knot table: every price is within {model.knot_relative_error_:.1e} (relative) of exact"
        )
    remainder = after.unfairness["wasserstein"]
    notable = max(_NOTABLE_REMAINDER * before.unfairness["wasserstein"], 1e-9 * scale)
    if model.epsilon == 0 and remainder > notable:
        say(
            "Equal scores in a group keep equal prices, so with few distinct scores the means "
            "become equal but a gap between the distributions remains."
        )
