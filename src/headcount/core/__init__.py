"""This package has what every method shares: results, labels, models, splits and scores."""
