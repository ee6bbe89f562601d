"""Texture statistics of grey images: arrays in, arrays out."""
