from bladeray.cli.main import main

main()
