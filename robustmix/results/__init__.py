"""Stored results, and the statistics drawn from them."""
