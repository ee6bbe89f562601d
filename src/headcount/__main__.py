from headcount.cli.app import main

main()
