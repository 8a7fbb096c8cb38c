"""Users' Python scorers. Their code runs only in child processes."""
