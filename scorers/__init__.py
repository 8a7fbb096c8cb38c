"""Scorers, the manifests that choose them, and the engine that runs them."""
