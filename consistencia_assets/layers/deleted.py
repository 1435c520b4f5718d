"""Closes the gaps whose invoice the log no longer has."""

from consistencia_assets.core.reading import Reading
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.layers.layer import Layer
from consistencia_assets.layers.scans import dates_of, scanning
from consistencia_assets.store.upstream import LOG
from consistencia_assets.store.work import Work


def close_deleted(layer: Layer, work: Work, reading: Reading) -> None:
    """Adds `eliminado` to `looks`."""
    if not work.build("layers/unexplained.sql"):
        return
    # Nearly all are still at their own date, which is far cheaper to read.
    for dates in filter(None, [dates_of(work, "unexplained"), ALL_TIME]):
        if not (gone := scanning(work, LOG, dates).build(f"layers/{layer.name}/unlogged.sql", into="unexplained")):
            return
    if _log_is_whole(layer, work, reading, gone):
        work.build("layers/looks_with_deleted.sql", into="looks")
    else:
        work.systems.announce(f"The log lacks {gone:,} gap(s), and most of what it had. They stay open.")


def _log_is_whole(layer: Layer, work: Work, reading: Reading, gone: int) -> bool:
    """A log that is being loaded again lacks those invoices too, and most of what the last run counted."""
    last = layer.latest_run(work.systems, current=True)
    window = Window(last["window_lower"], last["window_end"]) if last else reading.window
    counted = last[layer.report.totals[layer.report.expected]] if last else 0
    [now] = scanning(work, LOG, window).rows("layers/logged_pairs.sql")
    return bool(now["pairs"] and now["pairs"] + gone > counted / 2)
