"""The scorers that need no model, one module each."""
