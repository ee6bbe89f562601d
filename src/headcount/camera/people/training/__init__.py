"""Training of the `people` network, which needs the `train` extra."""
