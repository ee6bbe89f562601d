"""The `people` detector, a small network that boxes whole people."""
