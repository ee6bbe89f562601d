"""Counting from photos and video."""
