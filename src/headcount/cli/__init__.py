"""One thin module per command. Each imports its job only when run, so that --help is instant."""
