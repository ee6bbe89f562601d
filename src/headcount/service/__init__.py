"""This package is `headcount serve`, which runs a site's sensors, zones, alerts and history."""
