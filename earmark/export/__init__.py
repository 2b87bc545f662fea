"""Exporting datasets and runs, for other tools and other machines."""
