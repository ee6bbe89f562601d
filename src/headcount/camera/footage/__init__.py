"""A fixed camera's frames, made fit to compare: one size, held still, evenly lit."""
