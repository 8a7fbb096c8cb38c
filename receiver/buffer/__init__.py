"""Keeping spans durably until their run has ended."""
