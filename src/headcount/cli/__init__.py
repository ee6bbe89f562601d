"""Each command has a thin module, which imports its job only when run, so --help is instant."""
