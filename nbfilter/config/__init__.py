"""Frozen settings, and the reading of the file that holds them."""
