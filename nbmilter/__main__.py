from nbmilter.cli.main import main

main()
