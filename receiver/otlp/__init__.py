"""Taking in OTLP requests: the servers, decoding, and sorting by trace."""
