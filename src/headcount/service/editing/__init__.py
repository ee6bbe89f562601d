"""Setting a site up from the browser: editing its file, trying sources, and training a room."""
