"""Runs: what they are trained and tested on, and what is kept of them."""
