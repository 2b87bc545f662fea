"""Measures of a tagger, as pure functions on arrays."""
