"""The weak-label paper's experiments: grids of runs that each answer one question."""
