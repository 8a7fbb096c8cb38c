"""Applying a manifest to a run: at once, in a worker process, or through a judge."""
