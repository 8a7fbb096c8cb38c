"""The domain alone: spans, telemetry dialects, runs and scores. No SQL, HTTP or YAML."""
