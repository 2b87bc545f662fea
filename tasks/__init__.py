"""The stages. Each takes the results of those before it, and does only what is not yet done."""
