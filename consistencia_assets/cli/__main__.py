"""Lets `python -m consistencia_assets.cli` do what the command `consistencia` does."""

from consistencia_assets.cli.app import main

main()
