"""A sample agent, and the manifest that scores it."""
