"""Tells an invoice that the index has pruned from one that it has lost. Age alone is no evidence."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, groupby, islice
from operator import attrgetter, itemgetter

from consistencia_assets.core.run import Run
from consistencia_assets.core.times import EPOCH
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import find
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.ingestion.schemas import PRUNED, PRUNED_HOURS
from consistencia_assets.invoices.log import within
from consistencia_assets.invoices.recent_writes import FIRST_RUN_GOES_BACK
from consistencia_assets.store.work import WorkArea
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.warehouse.interface import Row

# An outage takes most of its days' invoices too, so nothing younger than this counts as pruned unless
# ELK_RETENTION_DAYS says so.
_YOUNGEST_PRUNED = timedelta(days=90)
_MONTH, _YEAR = 30 * 24, 365 * 24
# For each index: of all the days within a month of the absent invoices together, and of any other day.
_MOST_NEARBY, _FEWEST_PER_DAY = 12_000, 3
_NEIGHBOURS, _FEWEST_NEIGHBOURS = 20, 5


@dataclass
class Hour:
    """The sampled invoices that were issued in one hour."""

    number: int
    sampled: int = 0
    # Of all that they stand for, those that the index lacks less those that it has.
    absent_less_present: float = 0


# In order of time, for each own index and, under None, for all together.
Hours = dict[str | None, list[Hour]]


@dataclass(frozen=True)
class Sample:
    """Which of the log's invoices the index has."""

    old: Hours
    # Those of the old ones that were written within 90 days, and so after the index began.
    rewritten: Hours
    # The rest of the old ones, which no recent outage can have lost.
    untouched: Hours
    # An index that lacks the young invoices too has been emptied, not pruned.
    has_the_young: bool

    def shows_pruned(self, hour: int, own_index: str, is_rewritten: bool) -> bool:
        """One index that was emptied is not pruning, so all of them together must lack that age."""
        all_lack_it = self.has_the_young and self.lacks(hour, None)
        return all_lack_it and not self.shows_kept(hour, own_index, is_rewritten)

    def lacks(self, hour: int, index: str | None) -> bool:
        return bool(mostly_absent(self.old.get(index, []), hour))

    def shows_kept(self, hour: int, own_index: str, is_rewritten: bool) -> bool:
        """An index that keeps its history is not pruned, whatever the others do."""
        # A new client's lost history may outnumber the untouched invoices of its dates, so those are asked alone.
        # An index that never had the older history lacks most of those, yet keeps each invoice that is written to it.
        kinds = (self.untouched, self.rewritten) if is_rewritten else ()
        if any(mostly_kept(kind.get(index, []), hour) for kind in kinds for index in (None, own_index)):
            return True
        return mostly_absent(self.old.get(own_index, []), hour) is False


def find_pruned(work: WorkArea, run: Run, layout: Layout, gaps: Gaps) -> int:
    """From `located`, fills `pruned` with the absent pairs that the index has pruned. Returns how many."""
    days = work.systems.settings.elk_retention_days
    age = _YOUNGEST_PRUNED if days is None else timedelta(days=days)
    pruned_before = run.run_at - age if age else EPOCH
    a_week_ago = run.run_at - FIRST_RUN_GOES_BACK
    work = work.given(pruned_before=pruned_before, retention_is_set=days is not None, a_week_ago=a_week_ago)
    pruned = []
    if days is None and (absent := work.rows("invoices/ingestion/old_and_absent.sql")):
        gaps.gather_open(work, into="all_open_gaps")
        pruned = _pruned_among(absent, partial(_sample, work, layout, run.run_at))
    if days is None and not pruned:
        return work.load(PRUNED, [])
    work.load_rows(PRUNED_HOURS, pruned)
    return work.build("invoices/ingestion/pruned.sql")


def _pruned_among(absent: Sequence[Row], sample_between: Callable[[int, int], Sample]) -> list[Row]:
    """Recent writes are of every age. Pruning takes everything older, so the youngest usually settles them all."""
    youngest = max(row["hour"] for row in absent)
    near, kind_of = sample_between(youngest, youngest), itemgetter("own_index", "is_rewritten")
    shown = {kind for kind in set(map(kind_of, absent)) if near.shows_pruned(youngest, *kind)}
    # An own index that has too few invoices of that age to tell may show at an older one that it keeps its history.
    settled = {(index, is_rewritten) for index, is_rewritten in shown if near.lacks(youngest, index)}
    pruned = [row for row in absent if kind_of(row) in (shown if row["hour"] == youngest else settled)]
    if older := [row for row in absent if row["hour"] < youngest and kind_of(row) not in settled]:
        wide = sample_between(min(row["hour"] for row in older), youngest)
        for row in older:
            hour, kind = row["hour"], kind_of(row)
            if wide.shows_pruned(hour, *kind) or (kind in shown and not wide.shows_kept(hour, *kind)):
                pruned.append(row)
    return pruned


def mostly_absent(hours: Sequence[Hour], number: int) -> bool | None:
    """Whether most invoices of about that age are gone, and of every month before. None if too few tell.

    Pruning takes everything older, so an old outage, which has whole months before it, does not pass for it.
    """
    ends = (number - _YEAR, number - _MONTH, number)
    year, month, own = (bisect_right(hours, end, key=attrgetter("number")) for end in ends)
    older = hours[month:own][::-1]
    # The log's oldest invoices are few and far between, so the nearest may be much younger.
    if not (nearest := _nearest(chain(older, islice(hours, own, None)))):
        return None
    months = [list(some) for _, some in groupby(hours[year:month], lambda hour: (number - hour.number) // _MONTH)]
    telling = [some for some in months if sum(hour.sampled for hour in some) >= _NEIGHBOURS]
    return all(_balance(some) > 0 for some in (nearest, max(nearest, older, key=len), *telling))


def mostly_kept(hours: Sequence[Hour], number: int) -> bool:
    """Whether the index has most of the invoices that are nearest to that age, and no younger."""
    nearest = _nearest(hours[: bisect_right(hours, number, key=attrgetter("number"))][::-1])
    return bool(nearest) and _balance(nearest) < 0


def _nearest(hours: Iterable[Hour]) -> list[Hour]:
    """The first of them that have about 20 invoices between them. Empty if they have too few to tell."""
    nearest, sampled = [], 0
    for hour in hours:
        if sampled >= _NEIGHBOURS:
            break
        nearest.append(hour)
        sampled += hour.sampled
    return nearest if sampled >= _FEWEST_NEIGHBOURS else []


def _balance(hours: Iterable[Hour]) -> float:
    return sum(hour.absent_less_present for hour in hours)


def _sample(work: WorkArea, layout: Layout, now: datetime, oldest: int, youngest: int) -> Sample:
    """Enough to judge the invoices that were issued from the hour `oldest` to the hour `youngest`."""
    first, last = (oldest - _MONTH) // 24, (youngest + _MONTH) // 24
    most_per_day = max(_NEIGHBOURS, _MOST_NEARBY // (last - first))
    sampling = within(work, Window(EPOCH + timedelta(hours=max(0, oldest - _YEAR)), now))
    sampling.given(
        most_from_day=first, most_to_day=last, most_per_day=most_per_day, fewest_per_day=_FEWEST_PER_DAY
    ).build("invoices/ingestion/old_invoices.sql")
    documents = find(work.systems.elk, layout, work.column("old_invoices", "uuid_original"))
    present = {uuid for batch in documents for uuid in batch["uuid"].to_pylist()}
    last_old = (now - _YOUNGEST_PRUNED - EPOCH) // timedelta(hours=1)
    invoices = list(work.read("old_invoices"))
    # An invoice that came late may never have been in the index, so only its presence shows anything.
    old = [one for one in invoices if one["hour"] <= last_old and (one["uuid"] in present or not one["came_late"])]
    young = _by_hour((one for one in invoices if one["hour"] > last_old), present)
    rewritten = _by_hour((one for one in old if one["is_rewritten"]), present)
    untouched = _by_hour((one for one in old if not one["is_rewritten"]), present)
    return Sample(_by_hour(old, present), rewritten, untouched, has_the_young=_balance(young.get(None, [])) < 0)


def _by_hour(invoices: Iterable[Row], present: Container[str]) -> Hours:
    hours: dict[str | None, dict[int, Hour]] = defaultdict(dict)
    for invoice in invoices:
        for index in (None, invoice["own_index"]):
            hour = hours[index].setdefault(invoice["hour"], Hour(invoice["hour"]))
            hour.sampled += 1
            hour.absent_less_present += invoice["weight"] * (-1 if invoice["uuid"] in present else 1)
    return {index: sorted(by_number.values(), key=attrgetter("number")) for index, by_number in hours.items()}
