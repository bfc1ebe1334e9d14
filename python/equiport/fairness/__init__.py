"""Measures and repairs of scores."""
