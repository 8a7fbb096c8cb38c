"""Plumbing that knows nothing of agents: the clock, errors, retries, text and config parsing."""
