"""A site's stored facts: their tables, how they are packed, and how they are read."""
