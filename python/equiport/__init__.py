"""Measure and remove unfairness in model scores with optimal transport."""

from equiport import datasets, errors, simplex
from equiport._core import __version__
from equiport._model import load
from equiport._runtime import get_num_threads, report_progress, set_num_threads
from equiport.counterfactual._effects import Effects, counterfactual_effects
from equiport.counterfactual._sequential import SequentialTransport
from equiport.fairness._audit import Audit, audit
from equiport.fairness._fair_score import FairScore
from equiport.fairness._measures import price_of_fairness, unfairness
from equiport.transport._assignment import Assignment, assignment
from equiport.transport._barycenters import (
    Barycenter,
    barycenter_1d,
    barycenter_gaussian,
    barycenter_points,
)
from equiport.transport._coupling import Coupling
from equiport.transport._empirical import EmpiricalMap
from equiport.transport._gaussian import Gaussian, GaussianMap, wasserstein_gaussian
from equiport.transport._labels import LabelMap
from equiport.transport._ranks import CenterOutwardRanks
from equiport.transport._simplex_map import SimplexMap
from equiport.transport._solve import sinkhorn_divergence, solve, solve_points
from equiport.transport._univariate import QuantileMap, wasserstein_1d, weighted_quantile

__all__ = [
    "Assignment",
    "Audit",
    "Barycenter",
    "CenterOutwardRanks",
    "Coupling",
    "Effects",
    "EmpiricalMap",
    "FairScore",
    "Gaussian",
    "GaussianMap",
    "LabelMap",
    "QuantileMap",
    "SequentialTransport",
    "SimplexMap",
    "__version__",
    "assignment",
    "audit",
    "barycenter_1d",
    "barycenter_gaussian",
    "barycenter_points",
    "counterfactual_effects",
    "datasets",
    "errors",
    "get_num_threads",
    "load",
    "price_of_fairness",
    "report_progress",
    "set_num_threads",
    "simplex",
    "sinkhorn_divergence",
    "solve",
    "solve_points",
    "unfairness",
    "wasserstein_1d",
    "wasserstein_gaussian",
    "weighted_quantile",
]
