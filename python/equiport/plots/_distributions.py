"""The groups' distributions of scores, with their barycenter."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from equiport._inputs import FloatArray, Label, as_choice
from equiport.errors import InputTypeError
from equiport.fairness._audit import Audit
from equiport.fairness._fair_score import FairScore
from equiport.plots._style import COLOURS, axes, largest, legend, plain
from equiport.transport._summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEVELS = (np.arange(1000) + 0.5) / 1000
# The share left out at each end, so that a few extreme scores do not flatten the picture.
_TAIL = 5


class _Profile(NamedTuple):
    name: str
    labels: list[Label]
    shares: list[float]
    summary: Summary

    @classmethod
    def of(cls, source: Audit | FairScore, by: str | None) -> "_Profile":
        if isinstance(source, FairScore):
            repair = source._repair(by)
            return cls(repair.name or "score", source.groups_, source.shares_, repair.summary)
        if not isinstance(source, Audit):
            raise InputTypeError(
                f"this draws an Audit or a FairScore, not a {type(source).__name__}"
            )
        attribute = source.attributes[0] if by is None else as_choice(by, "by", source._summaries)
        rows = [row for row in source.groups if row["attribute"] == attribute]
        labels, shares = ([row[key] for row in rows] for key in ("group", "share"))
        return cls(source.score_name or "score", labels, shares, source._summaries[attribute])

    def curves(self) -> list[tuple[FloatArray, dict[str, Any]]]:
        """Return the quantile function and line style of each group shown, and of the barycenter."""
        ranks, spans = self.summary.ranks(), self.summary.spans()

        def quantiles(group: int) -> FloatArray:
            values, ends = self.summary.values[spans[group]], ranks[spans[group]]
            if self.summary.resolution == 0:
                return values[np.searchsorted(ends, _LEVELS)]
            # A light point stands for the scores around it, and one that stands out for a tie.
            masses = self.summary.masses[spans[group]]
            around = np.convolve(masses, [1, 0, 1])[1:-1]
            flat = np.where((masses > 1 / 64) & (masses > 2 * around), masses / 2, 0)
            middles = ends - masses / 2
            return np.interp(
                _LEVELS, np.c_[middles - flat, middles + flat].ravel(), values.repeat(2)
            )

        center = sum(share * quantiles(group) for group, share in enumerate(self.shares))
        shown = zip(largest(self.shares), COLOURS, strict=False)
        return [
            *(
                (quantiles(group), {"color": colour, "label": plain(self.labels[group])})
                for group, colour in shown
            ),
            (
                np.asarray(center),
                {"color": "black", "linestyle": "--", "linewidth": 1.2, "label": "barycenter"},
            ),
        ]


def quantiles(
    source: Audit | FairScore, by: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw each group's weighted quantile function, and the barycenter's.

    `by` picks an attribute of an audit, or one of a model's several scores.
    """
    profile, ax = _Profile.of(source, by), axes(ax)
    for values, style in profile.curves():
        ax.plot(_LEVELS[_TAIL:-_TAIL], values[_TAIL:-_TAIL], **style)
    ax.set(xlabel="share of the group at or below", ylabel=plain(profile.name), xlim=(0, 1))
    legend(ax, len(profile.labels))
    return ax


def densities(
    source: Audit | FairScore, by: str | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Draw each group's smoothed weighted density, and the barycenter's. `by` is as for `quantiles`."""
    profile, ax = _Profile.of(source, by), axes(ax)
    curves = profile.curves()
    low, high = min(q[_TAIL] for q, _ in curves), max(q[-_TAIL] for q, _ in curves)
    center = curves[-1][0]
    width = max((center[750] - center[250]) / 12, (high - low) / 150) or abs(low) / 100 or 1.0
    start = low - 3 * width
    grid = np.linspace(max(start, 0) if low >= 0 and low > width else start, high + 3 * width, 400)
    for values, style in curves:
        kernels = np.exp(-0.5 * np.minimum(np.abs(grid[:, None] - values) / width, 30) ** 2)
        ax.plot(grid, kernels.mean(axis=1) / (width * np.sqrt(2 * np.pi)), **style)
    ax.set(xlabel=plain(profile.name), ylabel="density", yticks=[], ylim=(0, None))
    legend(ax, len(profile.labels))
    return ax
