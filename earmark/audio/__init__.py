"""Decoding, checking, resampling and log-mels."""
