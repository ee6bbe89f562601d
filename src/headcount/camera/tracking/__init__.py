"""Following each person: foreground, silhouettes, splitting, Kalman tracks and lines."""
