"""Where scores can be sent, one module each."""
