"""Finding what is wrong with a dataset, and making a better one."""
