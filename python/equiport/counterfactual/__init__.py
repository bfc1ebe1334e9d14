"""Causal graphs, sequential transport and individual effects."""
