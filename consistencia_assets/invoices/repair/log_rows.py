"""The log's rows, as the repair's queries read them."""

from consistencia_assets.core.window import Window
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Query


def log_rows(systems: Systems, issued: Window | None = None) -> Query:
    """The key columns of the log's rows that were issued in the window, or of all its rows if there is no window."""
    return WorkArea(systems).as_query(LOG.dated(systems).within(issued) if issued else LOG.rows(systems))
