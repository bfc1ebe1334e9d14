"""Solvers and maps. Nothing here knows of fairness."""
