"""How each shipped model is rebuilt from public data. See README.md here."""
