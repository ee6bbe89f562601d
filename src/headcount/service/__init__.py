"""`headcount serve`: a site's sensors, zones, alerts and history, live."""
