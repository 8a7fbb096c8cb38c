"""Scores out: one module a destination, the delivery loop, and score metrics."""
