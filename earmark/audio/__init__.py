"""Decoding, validation, resampling, log-mels and embeddings."""
