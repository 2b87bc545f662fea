"""Datasets: reading them from lists and folders, and making one from another."""
