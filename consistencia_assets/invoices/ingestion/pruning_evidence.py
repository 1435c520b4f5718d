"""Decides, from a sample of old invoices that were looked up in the index, which ages the index has pruned.

To prune is to delete documents for their age, so a pruned invoice is no loss. Times are whole hours since 1970.

Here every invoice has an own index: its RFC's dedicated one, named by that RFC, or else the shared one, named ''. An
invoice is "rewritten" if it was issued over 90 days ago, and the log has received a row of it within those 90 days.

A class is the absent invoices that share an hour of issue, an own index, and whether they are rewritten. Each class is
pruned or lost as a whole.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import attrgetter, itemgetter

from consistencia_assets.warehouse.interface import Row

HOURS_PER_MONTH, HOURS_PER_YEAR = 30 * 24, 365 * 24
# An age is judged by about this many sampled invoices that are nearest to it. Fewer than five tell nothing.
NEIGHBOURS, _FEWEST_NEIGHBOURS = 20, 5


@dataclass
class Hour:
    """The sampled invoices that were issued in one hour."""

    number: int
    sampled: int = 0
    # How many more of that hour's invoices the index lacks than it has, as estimated from the sample.
    absent_less_present: float = 0


# For each own index, its hours in order of time. The key None has those of all the indices together.
HoursByIndex = dict[str | None, list[Hour]]


@dataclass(frozen=True)
class Sample:
    """Which of the sampled invoices the index has."""

    # The invoices that are old enough to have been pruned.
    old: HoursByIndex
    # Those of the old ones that are rewritten. Even an index that never had the older history should have these.
    rewritten: HoursByIndex
    # The rest of the old ones, which no recent outage can have lost.
    untouched: HoursByIndex
    # Whether the index has most of the younger invoices. If it lacks those too, it has been emptied and not pruned.
    has_the_young: bool

    @classmethod
    def of(cls, invoices: Sequence[Row], present: Container[str], last_old_hour: int) -> "Sample":
        """Counts the sampled `invoices` (old_invoices.sql). `present` has the uuids that the index was found to have.

        An invoice is old enough to have been pruned if it was issued in `last_old_hour` or earlier.
        """
        young = [invoice for invoice in invoices if invoice["hour"] > last_old_hour]
        # An invoice that reached the log late may never have been in the index, so only its presence shows anything.
        old = [
            invoice
            for invoice in invoices
            if invoice["hour"] <= last_old_hour and (invoice["uuid"] in present or not invoice["came_late"])
        ]
        return cls(
            old=_by_hour(old, present),
            rewritten=_by_hour((invoice for invoice in old if invoice["is_rewritten"]), present),
            untouched=_by_hour((invoice for invoice in old if not invoice["is_rewritten"]), present),
            has_the_young=_absent_less_present(_by_hour(young, present).get(None, [])) < 0,
        )

    def shows_pruned(self, hour: int, own_index: str, is_rewritten: bool) -> bool:
        """Whether invoices of this class are pruned. All indices together must lack that age, and not only their own.

        One index that lacks it by itself has more likely been emptied.
        """
        all_lack_it = self.has_the_young and self.lacks(hour, None)
        return all_lack_it and not self.shows_kept(hour, own_index, is_rewritten)

    def lacks(self, hour: int, index: str | None) -> bool:
        """Whether that index, or all of them together for None, is shown to lack that age and everything older."""
        return bool(mostly_absent(self.old.get(index, []), hour))

    def shows_kept(self, hour: int, own_index: str, is_rewritten: bool) -> bool:
        """Whether the index is shown to keep invoices of this class, so that an absent one is a loss.

        For a rewritten invoice, the untouched and the rewritten ones are each asked by themselves. A new client's lost
        history may outnumber the untouched invoices of its dates. And an index that never had the older history lacks
        most untouched invoices, yet keeps each one that is written to it.
        """
        kinds = (self.untouched, self.rewritten) if is_rewritten else ()
        if any(mostly_kept(kind.get(index, []), hour) for kind in kinds for index in (None, own_index)):
            return True
        # None, for a sample that is too small, shows nothing.
        return mostly_absent(self.old.get(own_index, []), hour) is False


def pruned_among(classes: Sequence[Row], take_sample: Callable[[int, int], Sample]) -> list[Row]:
    """Those classes of absent invoices that are pruned. Each class has an `hour`, an `own_index` and `is_rewritten`.

    `take_sample` gives a sample that is enough to judge the hours from its first argument to its second. Pruning takes
    everything older, so a small sample around the youngest class usually settles all the others too.
    """
    youngest = max(row["hour"] for row in classes)
    # The `kind` of a class is its own index and whether it is rewritten: all that defines it but its hour.
    near, kind_of = take_sample(youngest, youngest), itemgetter("own_index", "is_rewritten")
    pruned_at_youngest = {kind for kind in set(map(kind_of, classes)) if near.shows_pruned(youngest, *kind)}
    # An own index may have too few invoices of that age to tell, and still show at an older age that it keeps history.
    pruned_at_every_age = {kind for kind in pruned_at_youngest if near.lacks(youngest, kind[0])}
    pruned = [
        row
        for row in classes
        if kind_of(row) in (pruned_at_youngest if row["hour"] == youngest else pruned_at_every_age)
    ]
    if undecided := [row for row in classes if row["hour"] < youngest and kind_of(row) not in pruned_at_every_age]:
        wide = take_sample(min(row["hour"] for row in undecided), youngest)
        for row in undecided:
            hour, kind = row["hour"], kind_of(row)
            # Where younger invoices of the kind are pruned, older ones are too, unless the sample shows that they are
            # kept.
            if wide.shows_pruned(hour, *kind) or (kind in pruned_at_youngest and not wide.shows_kept(hour, *kind)):
                pruned.append(row)
    return pruned


def mostly_absent(hours: Sequence[Hour], number: int) -> bool | None:
    """Whether the index lacks most invoices of about the hour `number`, and most of each month in the year before it.

    None means that too few invoices were sampled to tell. The earlier months are what tells pruning, which takes
    everything older, from an old outage, which has complete months before it.
    """
    ends = (number - HOURS_PER_YEAR, number - HOURS_PER_MONTH, number)
    year_start, month_start, end = (bisect_right(hours, hour, key=attrgetter("number")) for hour in ends)
    last_month = hours[month_start:end][::-1]
    # The log's oldest invoices are few and far between, so younger ones make up the number if the month has too few.
    if not (nearest := _nearest(chain(last_month, islice(hours, end, None)))):
        return None
    by_month = groupby(hours[year_start:month_start], lambda hour: (number - hour.number) // HOURS_PER_MONTH)
    months = [list(of_month) for _, of_month in by_month]
    well_sampled = [month for month in months if sum(hour.sampled for hour in month) >= NEIGHBOURS]
    # The last month counts by itself only if it has more hours than `nearest` took from it.
    periods = (nearest, max(nearest, last_month, key=len), *well_sampled)
    return all(_absent_less_present(period) > 0 for period in periods)


def mostly_kept(hours: Sequence[Hour], number: int) -> bool:
    """Whether the index has most of the sampled invoices that were issued in or just before the hour `number`."""
    nearest = _nearest(hours[: bisect_right(hours, number, key=attrgetter("number"))][::-1])
    return bool(nearest) and _absent_less_present(nearest) < 0


def _nearest(hours: Iterable[Hour]) -> list[Hour]:
    """The first hours that together have about NEIGHBOURS invoices. The list is empty if all have too few to tell."""
    nearest, sampled = [], 0
    for hour in hours:
        if sampled >= NEIGHBOURS:
            break
        nearest.append(hour)
        sampled += hour.sampled
    return nearest if sampled >= _FEWEST_NEIGHBOURS else []


def _absent_less_present(hours: Iterable[Hour]) -> float:
    return sum(hour.absent_less_present for hour in hours)


def _by_hour(invoices: Iterable[Row], present: Container[str]) -> HoursByIndex:
    """Counts the sampled invoices by own index and by hour of issue. `present` has the uuids that the index has.

    An invoice's `weight` is the number of the log's invoices that it stands for in the sample.
    """
    hours: dict[str | None, dict[int, Hour]] = defaultdict(dict)
    for invoice in invoices:
        for index in (None, invoice["own_index"]):
            hour = hours[index].setdefault(invoice["hour"], Hour(invoice["hour"]))
            hour.sampled += 1
            hour.absent_less_present += -invoice["weight"] if invoice["uuid"] in present else invoice["weight"]
    return {index: sorted(by_number.values(), key=attrgetter("number")) for index, by_number in hours.items()}
