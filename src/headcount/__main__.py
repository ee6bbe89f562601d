"""`python -m headcount` runs the command line."""

from headcount.cli.app import main

main()
