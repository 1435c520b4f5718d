from consistencia_assets.cli.app import main

main()
