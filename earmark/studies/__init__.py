"""The two papers' experiments: sets of runs that each answer one question."""
