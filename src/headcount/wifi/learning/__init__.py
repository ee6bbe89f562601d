"""What the methods that learn a room from labelled windows have in common."""
