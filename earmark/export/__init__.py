"""Datasets and runs in the forms that other tools and other machines take."""
