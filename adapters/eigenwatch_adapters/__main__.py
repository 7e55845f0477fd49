from eigenwatch_adapters.cli import main

main()
