"""Reads the users' tables by date, since BigQuery bills for each partition and column that a query reads."""

from datetime import timedelta
from pathlib import PurePosixPath

import pyarrow.compute as pc

from consistencia_assets.core.window import Window
from consistencia_assets.store.upstream import Upstream
from consistencia_assets.store.work import Work


def scanning(work: Work, table: Upstream, window: Window) -> Work:
    return work.given(**table.scan(work.systems, window))


def scanning_beyond(work: Work, table: Upstream, window: Window, file: str) -> Work:
    """For a query that needs some keys' rows at any date.

    `file` reads only the key and the date of the rows outside the window, so that the other columns are
    read only for the dates where those keys have rows.
    """
    scanning(work, table, window).build(file)
    return scanning(work, table, dates_of(work, PurePosixPath(file).stem, window) or window)


def dates_of(work: Work, name: str, including: Window | None = None) -> Window | None:
    """A window with every `issuedat` of that work table in it."""
    ends = (pc.min_max(batch["issuedat"]).as_py() for batch in work.batches(name))
    spans = [Window(end["min"], end["max"] + timedelta(seconds=1)) for end in ends if end["min"]]
    spans += [including] if including else []
    return Window(min(span.lower for span in spans), max(span.end for span in spans)) if spans else None
