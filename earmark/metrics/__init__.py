"""Metrics for audio tagging, as pure functions on arrays."""
