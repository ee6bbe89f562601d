"""Needs the `train` extra. Counting never imports this package."""
