"""The repair of one score: what is fitted, and the prices that follow for any epsilon."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from equiport import _core
from equiport._inputs import FloatArray, as_count
from equiport._inputs.columns import Codes
from equiport.errors import InputError
from equiport.fairness._families import FAMILIES, Law, fit_law
from equiport.fairness._portfolio import GroupedScores
from equiport.fairness._refinements import Cells, Refinements, refined_prices
from equiport.transport._knots import KnotMaps, choose_domain, fit_knots, knot_state
from equiport.transport._samples import as_stored_names
from equiport.transport._summary import PICTURE_POINTS, Summary

# Ties are cut at no more ranks than this, and into about this many pieces in all.
_MAX_CUTS = 1 << 14
_MAX_PIECES = 1 << 19


class SplitTies(NamedTuple):
    """The pieces into which tied scores are cut, and their prices."""

    pieces: _core.Distributions
    prices: FloatArray

    def apply(
        self, values: FloatArray, codes: Codes, draws: FloatArray, prices: FloatArray
    ) -> FloatArray:
        """Replace the `prices` of rows whose score was fitted, each by its draw from (0, 1)."""
        found = self.pieces.pieces_of(values, codes, draws)
        return np.where(found < 0, prices, self.prices[found])


class Tariff(NamedTuple):
    """A score's price is `stay` of itself and the rest of its image, unless ties are split."""

    maps: KnotMaps
    stay: float
    split: SplitTies | None = None


def fit_repair(
    grouped: GroupedScores,
    name: str | None,
    options: Refinements,
    max_knots: object,
    domain: object,
) -> dict[str, Any]:
    """Return the state of a `Repair`."""
    labels, shares, distributions = grouped
    knots, price = fit_knots(
        [distributions], shares, mapped=len(labels), max_knots=max_knots, domain=domain
    )
    if options.max_change and knots["domain"] == "real":
        raise InputError(
            "max_change is a share of the score, so it needs scores that are not negative"
        )
    for_pictures = options.plain and not isinstance(labels[0], tuple)
    size = PICTURE_POINTS if for_pictures else as_count(max_knots, "max_knots", 16)
    summary = Summary.of(distributions, size)
    law = options.family and fit_law(options.family, summary, np.array(shares))
    return {
        "name": name,
        "knots": knots,
        "price_of_fairness": price,
        "summary": summary._asdict(),
        "law": law._asdict() if law else None,
    }


class Repair:
    def __init__(self, state: dict[str, Any], cells: Cells, options: Refinements) -> None:
        self.name: str | None = state["name"]
        as_stored_names(None if self.name is None else [self.name])
        self.price_of_fairness = float(state["price_of_fairness"])
        self.maps = KnotMaps(state["knots"], len(cells.labels))
        self.law = state["law"] and Law(**state["law"])
        if self.law and (self.law.family not in FAMILIES or not self.law.sd > 0):
            raise ValueError("the parametric law is not one")
        self.summary_state = state["summary"]
        self._input_resolution = float(state["resolution"])
        self._cells, self._options = cells, options
        self._latest: tuple[tuple[float, ...], Tariff] | None = None

    @cached_property
    def summary(self) -> Summary:
        if self.summary_state is None:
            raise InputError(
                "this needs the groups' distributions, which a model saved in format 1 lacks; fit again"
            )
        return Summary.restored(self.summary_state, len(self._cells.labels))

    def resolution(self, epsilons: tuple[float, ...]) -> float:
        plain = self.tariff(epsilons).maps is self.maps
        return max(self._input_resolution, 0.0 if plain else self.summary.resolution)

    def tariff(self, epsilons: tuple[float, ...]) -> Tariff:
        latest = self._latest
        if latest is None or latest[0] != epsilons:
            plain = self._options.plain and len(set(epsilons)) == 1
            tariff = Tariff(self.maps, epsilons[0]) if plain else self._refined(epsilons)
            latest = self._latest = epsilons, tariff
        return latest[1]

    def _refined(self, epsilons: tuple[float, ...]) -> Tariff:
        summary, splits = self.summary, self._options.ties == "split"
        points = summary.cut_at(self._cuts()) if splits else summary
        domain = self._domain(points)
        prices = refined_prices(points, self._cells, epsilons, self._options, self.law, domain)
        images = _mean_by_value(points, prices) if splits else prices
        distributions: _core.Distributions = summary.distributions()
        tables = distributions.maps_to(summary.in_order(images), domain)
        state = knot_state(tables, domain, declared=self.maps.enforces_domain)
        split = SplitTies(points.distributions(), prices) if splits else None
        return Tariff(KnotMaps(state, len(self._cells.labels)), 0.0, split)

    def _cuts(self) -> FloatArray:
        """Return the ranks at which the target's quantile steps, or else evenly spaced ones."""
        most = min(_MAX_CUTS, max(_MAX_PIECES // len(self._cells.labels), 64))
        ranks = np.unique(self.summary.ranks())
        return ranks if len(ranks) <= most and not self.law else np.arange(1, most + 1) / most

    def _domain(self, points: Summary) -> str:
        """Return the scores' domain, having checked that a parametric law keeps to it."""
        domain = self.maps.domain
        if not self.law or domain in ("real", FAMILIES[self.law.family]):
            return domain
        ranks, starts = points.ranks(), np.array(points.offsets)
        extremes = [ranks[starts[:-1]].min(), 1 - points.masses[starts[1:] - 1].min(), 1]
        low, _, high = self.law.means_between(np.sort(extremes))
        needed = choose_domain(
            "auto", min(low, points.values.min()), max(high, points.values.max())
        )
        if needed == "real" or (needed == "positive" != domain and self.maps.enforces_domain):
            raise InputError(
                f"the {self.law.family} law gives prices from {low:g} to {high:g}, outside the "
                f"{domain!r} domain; choose another family, or pass domain={needed!r}"
            )
        return needed if needed == "positive" else domain


def _mean_by_value(pieces: Summary, prices: FloatArray) -> FloatArray:
    new_value = np.diff(pieces.values, prepend=np.nan) != 0
    new_value[pieces.offsets[:-1]] = True
    starts = np.flatnonzero(new_value)
    masses = np.maximum(pieces.masses, 1e-100)
    return np.add.reduceat(masses * prices, starts) / np.add.reduceat(masses, starts)
