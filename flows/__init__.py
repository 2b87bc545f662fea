"""The DAGs, one to a file. Each calls stages, and passes their results on."""
