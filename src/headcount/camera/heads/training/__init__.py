"""This package trains `heads`. It needs the `train` extra, and counting never imports it."""
