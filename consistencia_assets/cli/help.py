"""Leaves the commands and options for invoices out of `--help`, in a project that has none. They are only hidden."""

import os
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperGroup

from consistencia_assets.demo.marker import MARKER_FILE

# The heading under which `--help` lists a command or an option that only the invoice layers have.
FOR_INVOICES = "For invoices"


class Commands(TyperGroup):
    """The list of commands."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_unless_used(list(self.commands.values()))
        super().format_help(ctx, formatter)


class Command(TyperCommand):
    """A command that has options for invoices."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_unless_used(self.params)
        super().format_help(ctx, formatter)


def _hide_unless_used(entries: list[Any]) -> None:
    if not _may_have_invoices():
        for entry in entries:
            entry.hidden = entry.hidden or entry.rich_help_panel == FOR_INVOICES


def _may_have_invoices() -> bool:
    """False only in the folder of a demo without invoices, or if a declaration can be read and has no invoice layer."""
    if Path(MARKER_FILE).exists():
        from consistencia_assets.demo.folders import API, SHOP

        return Path.cwd().name not in (SHOP, API)
    # Without one of these there is no declaration, so `--help` need not wait for the imports below.
    if not ("CONSISTENCIA_CONFIG" in os.environ or Path("consistencia.yaml").exists() or Path(".env").exists()):
        return True
    from consistencia_assets.core.errors import Refused
    from consistencia_assets.core.settings import Settings, load
    from consistencia_assets.project.loading import load_project

    try:
        return bool(load_project(load(Settings)).invoice_layers)
    except Refused:
        return True
