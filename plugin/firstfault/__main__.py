from firstfault.cli.app import main

main()
