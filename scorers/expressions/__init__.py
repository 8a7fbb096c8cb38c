"""CEL expressions over a run."""
