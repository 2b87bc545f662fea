"""The two papers' experiments. Each study is a grid of runs that answers one question."""
