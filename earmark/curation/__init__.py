"""Finding near-duplicate clips and label noise in a dataset, and cleaning it."""
