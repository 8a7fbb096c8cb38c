"""`declarative`: checks written in the manifest."""
