"""Picks invoices that Syntage must have, with which to check that the API key is of the pipeline's account."""

from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.sql import sql_file


def newest_ids(systems: Systems, issued: Window) -> list[str | None]:
    """The ids of the invoices of that window that the log received last. An entry is None if its row has no id."""
    query = sql_file("invoices/log/newest_ids.sql", log=LOG.dated(systems).within(issued), blanks=BLANKS)
    return [row["id_original"] for row in systems.warehouse.rows(query)]
