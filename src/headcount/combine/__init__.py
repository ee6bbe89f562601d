"""Where a camera and a radio meet."""
