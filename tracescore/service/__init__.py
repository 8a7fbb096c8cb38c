"""The running service: its settings, and the threads that join receiver, scorers and exporter."""
