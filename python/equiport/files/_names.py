"""Finding columns by name, regardless of case and stray spaces."""

import difflib
import unicodedata
from collections.abc import Sequence

from equiport.errors import InputError

HEADER_WITHIN_ROWS = 100
_LISTED_COLUMNS = 30


def simplified(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def find_column(wanted: str, names: Sequence[str]) -> int:
    """Return the position of the one column that `wanted` can mean."""
    exact = [index for index, name in enumerate(names) if name == wanted]
    matches = exact or [i for i, name in enumerate(names) if simplified(name) == simplified(wanted)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"{len(matches)} columns are named {wanted!r}; rename all but one")
    spellings = {simplified(name): name for name in names}
    close = difflib.get_close_matches(simplified(wanted), spellings, n=1)
    hint = f"did you mean {spellings[close[0]]!r}? " if close else ""
    listed = ", ".join(f"{name!r:.60}" for name in names[:_LISTED_COLUMNS])
    more = ", ..." if len(names) > _LISTED_COLUMNS else ""
    raise InputError(f"there is no column {wanted!r}; {hint}the columns are {listed}{more}")


def count_found(row: Sequence[str], wanted: Sequence[str]) -> int:
    return len(set(map(simplified, wanted)).intersection(map(simplified, row)))


def find_header(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> int:
    """Return the position of the first of the rows that names the wanted columns."""

    def merit(position: int) -> tuple[int, int]:
        found = count_found(rows[position], wanted)
        # With no name found, the fullest row is the best guess for the error message.
        return found, 0 if found else sum(map(bool, rows[position]))

    header = max(range(len(rows)), key=merit)
    for name in wanted:
        find_column(name, rows[header])
    return header
