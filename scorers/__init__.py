"""Manifests, the scorer registry, and one module a scorer."""
