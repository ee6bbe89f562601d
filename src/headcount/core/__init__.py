"""What every method shares: readings, labels, models, splits and scores."""
