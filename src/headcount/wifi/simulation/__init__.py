"""Made-up captures, for the demo, for tests, and for experiments that no public data allows."""
