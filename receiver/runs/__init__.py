"""Finding the runs in a trace, and deciding whether each has ended."""
