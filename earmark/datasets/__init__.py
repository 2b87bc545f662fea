"""Datasets: importing them, splitting them, and deriving one from another."""
