"""Writing a manifest and trying it before it goes live: drafts, backtests, and scoring from Python."""
