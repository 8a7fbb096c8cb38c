"""What every other part shares: spans, runs, scores, telemetry dialects and the ledger."""
