"""The barycenter repair."""

from typing import Any, Self

from equiport import _core
from equiport._inputs import (
    FloatArray,
    Grouping,
    Label,
    as_attributes,
    as_numbers,
    as_real,
    check_same_rows,
    intersect,
    name_of,
)
from equiport._inputs.columns import Codes
from equiport._inputs.rows import describe
from equiport._model import Model
from equiport.errors import InputError
from equiport.fairness._portfolio import Portfolio
from equiport.transport._knots import DEFAULT_MAX_KNOTS, KnotMaps, fit_knots

_LISTED_GROUPS = 10


class FairScore(Model):
    """Give every group the same distribution of scores, with the least mean squared change.

    A score m in group a becomes sum_b p_b Q_b(F_a(m)), where p_b is group b's share of the weight.
    A tied score gets the mean of that over its ranks. On the rows fitted, the weighted total is
    kept and the groups' means become equal. Order within a group is kept on all rows.

    Parameters
    ----------
    epsilon
        The share of the original score to keep: 0 is the full repair and 1 changes nothing.
        It can be changed without fitting again.
    max_knots
        A group's map is exact up to this many distinct scores, and a table of them beyond.
    domain
        "probability", "positive" or "real": where scores beyond the fitted ones must stay.
        "auto" takes the narrowest that holds the fitted scores.

    Attributes
    ----------
    groups_, shares_
        The groups' labels (tuples, with several attributes) and their shares of the weight.
    price_of_fairness_
        `price_of_fairness` on the rows fitted.
    domain_
        The domain in use.
    knot_error_, knot_relative_error_
        The tables' largest departure from the exact repair, on the rows fitted.
    score_name_, group_names_
        The names of the columns fitted, or None where they had none.
    """

    def __init__(
        self, epsilon: float = 0.0, *, max_knots: int = DEFAULT_MAX_KNOTS, domain: str = "auto"
    ) -> None:
        self.epsilon = epsilon
        self.max_knots = max_knots
        self.domain = domain

    def fit(self, scores: Any, groups: Any, sample_weight: Any = None) -> Self:
        """Learn each group's map. With several attributes, the groups are their combinations."""
        as_real(self.epsilon, "epsilon", 0, 1)
        portfolio = Portfolio(scores, groups, sample_weight)
        names = [attribute.name for attribute in portfolio.attributes]
        labels, shares, distributions = portfolio.split(portfolio.cells())
        del portfolio  # frees the codes before the fit's peak of memory
        knots, price = fit_knots(
            [distributions],
            shares,
            mapped=len(labels),
            max_knots=self.max_knots,
            domain=self.domain,
        )
        return self._adopt(
            {
                "groups": labels,
                "shares": shares,
                "knots": knots,
                "price_of_fairness": price,
                "score_name": name_of(scores),
                "group_names": None if None in names else names,
            }
        )

    def transform(self, scores: Any, groups: Any) -> FloatArray:
        """Return each row's repaired score, which does not depend on the other rows."""
        self._require_fitted()
        epsilon = as_real(self.epsilon, "epsilon", 0, 1)
        values = as_numbers(scores, "scores")
        attributes = as_attributes(groups, self.group_names_)
        check_same_rows(
            ("scores", scores, len(values)), ("groups", groups, len(attributes[0].codes))
        )
        if len(attributes) != self._attribute_count and len(values) > 0:
            raise InputError(
                f"groups has {len(attributes)} column(s), but the model was fitted with "
                f"{self._attribute_count}; pass the same attributes"
            )
        return self._maps.apply(
            values, "scores", self._fitted_codes(intersect(attributes)), epsilon
        )

    def fit_transform(self, scores: Any, groups: Any, sample_weight: Any = None) -> FloatArray:
        """Fit, and return the repaired scores of the same rows."""
        return self.fit(scores, groups, sample_weight).transform(scores, groups)

    def _fitted_codes(self, grouping: Grouping) -> Codes:
        try:
            _core.recode(grouping.codes, [self._positions[label] for label in grouping.labels])
        except KeyError as error:
            label = error.args[0]
            row = grouping.first_rows[grouping.labels.index(label)]
            known = ", ".join(map(repr, self.groups_[:_LISTED_GROUPS]))
            more = ", ..." if len(self.groups_) > _LISTED_GROUPS else ""
            raise InputError(
                f"{describe('groups', grouping.name)} has group {label!r} at index {row}, which was "
                f"not present at fit, or had no weight there (fitted: {known}{more}); "
                "correct the label, or fit on rows that include it"
            ) from None
        return grouping.codes

    def _restore(self, fitted: dict[str, Any]) -> None:
        labels: list[Label] = [tuple(k) if isinstance(k, list) else k for k in fitted["groups"]]
        self._maps = KnotMaps(fitted["knots"], len(labels))
        self._positions = {label: position for position, label in enumerate(labels)}
        self._attribute_count = len(labels[0]) if isinstance(labels[0], tuple) else 1
        self.groups_ = labels
        self.shares_ = [float(share) for share in fitted["shares"]]
        self.price_of_fairness_ = float(fitted["price_of_fairness"])
        self.domain_ = self._maps.domain
        self.knot_error_ = self._maps.error
        self.knot_relative_error_ = self._maps.relative_error
        self.score_name_: str | None = fitted["score_name"]
        self.group_names_: list[str] | None = fitted["group_names"]
