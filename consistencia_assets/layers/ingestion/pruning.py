"""Tells an invoice that the index has pruned from one that it has lost. Age alone is no evidence."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import attrgetter

from consistencia_assets.connectors.index.layout import Layout
from consistencia_assets.connectors.index.reading import find
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.keys import normalise
from consistencia_assets.core.reading import Reading
from consistencia_assets.core.times import EPOCH
from consistencia_assets.core.window import Window
from consistencia_assets.layers.ingestion.schemas import PRUNED_HOURS
from consistencia_assets.layers.scans import scanning
from consistencia_assets.store.upstream import LOG
from consistencia_assets.store.work import Work

# An outage takes most of its days' invoices too, so nothing younger than this counts as pruned unless
# ELK_RETENTION_DAYS says so.
_YOUNGEST_PRUNED = timedelta(days=90)
_HOURS_AROUND = 30 * 24
_MOST_PER_DAY = 200
_NEIGHBOURS = 20
_FEWEST_NEIGHBOURS = 5


@dataclass
class Hour:
    """The sampled invoices that were issued in one hour."""

    number: int
    sampled: int = 0
    # Of all that they stand for, those that the index lacks less those that it has.
    absent_less_present: float = 0


def with_pruning(work: Work, reading: Reading, layout: Layout) -> Work:
    """From `located`, fills `pruned_hours`. Returns the work with the parameters that verdicts.sql needs."""
    days = work.systems.settings.elk_retention_days
    age = _YOUNGEST_PRUNED if days is None else timedelta(days=days)
    pruned_before = reading.run_at - age if age else EPOCH
    dedicated = [normalise(name.removeprefix(f"{layout.shared}-")) for name in layout.names if name != layout.shared]
    work = work.given(pruned_before=pruned_before, retention_is_set=days is not None, dedicated_rfcs=dedicated)
    pruned = []
    if days is None and (absent := work.rows("layers/ingestion/old_and_absent.sql")):
        hours = _sample(work, layout, [row["hour"] for row in absent], pruned_before)
        pruned = [row for row in absent if _is_pruned(hours, row)]
    work.load_rows(PRUNED_HOURS, pruned)
    return work


def mostly_absent(hours: Sequence[Hour], number: int) -> bool | None:
    """Whether most invoices of about that age are gone, and of the month before too. None if too few tell.

    Pruning takes everything older, so an old outage, which has whole days before it, does not pass for it.
    """
    first = bisect_left(hours, number - _HOURS_AROUND, key=attrgetter("number"))
    own, last = (bisect_right(hours, up_to, key=attrgetter("number")) for up_to in (number, number + _HOURS_AROUND))
    older, newer = hours[first:own][::-1], hours[own:last]
    nearest: list[Hour] = []
    for hour in (*older, *newer):
        if sum(one.sampled for one in nearest) >= _NEIGHBOURS:
            break
        nearest.append(hour)
    if sum(one.sampled for one in nearest) < _FEWEST_NEIGHBOURS:
        return None
    return all(sum(one.absent_less_present for one in some) > 0 for some in (nearest, max(nearest, older, key=len)))


def _is_pruned(hours: dict[str | None, list[Hour]], absent: Row) -> bool:
    """One index that was emptied is not pruning, and one that keeps its history is not pruned."""
    whole, own = (mostly_absent(hours.get(index, []), absent["hour"]) for index in (None, absent["own_index"]))
    return bool(whole) and own is not False


def _sample(work: Work, layout: Layout, around: Sequence[int], before: datetime) -> dict[str | None, list[Hour]]:
    """In order of time, for each index and, under None, for all together."""
    lower, end = (EPOCH + timedelta(hours=n) for n in (min(around) - _HOURS_AROUND, max(around) + _HOURS_AROUND))
    sampling = scanning(work, LOG, Window(max(lower, EPOCH), min(end, before))).given(most_per_day=_MOST_PER_DAY)
    sampling.build("layers/ingestion/old_invoices.sql")
    documents = find(work.systems.elk, layout, work.column("old_invoices", "uuid_original"))
    present = {uuid for batch in documents for uuid in batch["uuid"].to_pylist()}
    hours: dict[str | None, dict[int, Hour]] = defaultdict(dict)
    for invoice in work.read("old_invoices"):
        weight = max(1, invoice["of_its_day"] / _MOST_PER_DAY)
        for index in (None, invoice["own_index"]):
            hour = hours[index].setdefault(invoice["hour"], Hour(invoice["hour"]))
            hour.sampled += 1
            hour.absent_less_present += -weight if invoice["uuid"] in present else weight
    return {index: sorted(by_number.values(), key=attrgetter("number")) for index, by_number in hours.items()}
