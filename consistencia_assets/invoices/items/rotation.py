"""Chooses the RFCs for a run of the layer `items` that names none: those checked longest ago, within a budget.

The budget is the number of requests that a run may make to Syntage. The RFCs take turns, in a rotation. A run's share
of it is the RFCs that the run lists.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.systems.syntage.api import SyntageApi
from consistencia_assets.systems.syntage.collection import PAGE_SIZE
from consistencia_assets.warehouse.interface import Row

# A collection is one URL under which Syntage lists an RFC's line items. If Syntage gives no total for it, even a small
# one takes this many requests: two listings, each of which ends in three empty pages.
_REQUESTS_WITHOUT_A_TOTAL = 8
# The columns of the summary that name, between them, every RFC of a run's rotation: those that it covered, those that
# wait, and those that are too large.
RFC_COLUMNS = ("rfc_filtro", "rfcs_en_espera", "rfcs_demasiado_grandes")


@dataclass(frozen=True)
class Rotation:
    """What consistencia.yaml declares."""

    # The most requests that one run may make to Syntage.
    max_requests: int
    # The RFCs that take turns. Empty means every RFC that Syntage has.
    rfcs: tuple[str, ...] = ()


class Share(BaseModel):
    """What one run does with each RFC of the rotation."""

    # The RFCs that the run lists, the longest unchecked first, each with the paths of its collections.
    covered: dict[str, list[str]] = {}
    # The RFCs that wait for a later run, in the order in which they will be taken.
    waiting: list[str] = []
    # For each RFC that no run has room for, the requests that its listing takes.
    too_large: dict[str, int] = {}
    # For each of those, the requests that go to finding and counting RFCs before its listing can start.
    overhead: dict[str, int] = {}
    # The clients that someone has acknowledged as a whole.
    acknowledged: list[str] = []
    # How many requests the run has made so far.
    requests: int = 0
    max_requests: int


def longest_unchecked_first(rfcs: Collection[str], runs: Sequence[Row]) -> list[str]:
    """The RFCs in the order of their next turns, given the summaries of the earlier `runs`.

    An RFC whose listing failed has had its turn too, so that it cannot hold back the others.
    """
    last_turn: dict[str, int] = {}
    # `secuencia` numbers the runs from the first to the latest, and `rfc_filtro` has the RFCs that a run covered.
    for run in sorted(runs, key=lambda run: run["secuencia"]):
        last_turn |= dict.fromkeys((run["rfc_filtro"] or "").split(","), run["secuencia"])
    return sorted(rfcs, key=lambda rfc: (last_turn.get(rfc, 0), rfc))


def rfcs_in(run: Row, *columns: str) -> set[str]:
    """The RFCs that a row of the summary names in these columns, where they are separated by commas."""
    return {rfc for column in columns for rfc in (run.get(column) or "").split(",") if rfc}


def still_too_large(runs: Sequence[Row]) -> list[str]:
    """The RFCs that are too large for the budget, by the latest run that chose its own RFCs.

    An RFC is left out if a person has since named it for a run, and so had it checked. `runs` are the summary's rows,
    latest first.
    """
    named: set[str] = set()
    for run in runs:
        # Only a run that chose its own RFCs stores its number of requests.
        if run["peticiones"] is not None:
            return sorted(rfcs_in(run, "rfcs_demasiado_grandes") - named)
        named |= rfcs_in(run, "rfc_filtro")
    return []


def choose_share(api: SyntageApi, queue: Sequence[str], paths: Mapping[str, list[str]], max_requests: int) -> Share:
    """Takes RFCs from the front of the queue until the next one does not fit in the budget.

    Syntage is asked for each RFC's number of items, and those requests come out of the budget too. `paths` has the
    collections of each RFC.

    An RFC that is too large never has a turn. So it stays at the front, and every later run counts and names it.
    """
    share, sweep = Share(max_requests=max_requests), Sweep(api, window=None)
    # `reserved` is what listing the covered RFCs will take. `room_for_the_first` is the most that any run can give one.
    reserved = room_for_the_first = 0
    for position, rfc in enumerate(queue):
        urls = paths.get(rfc, [])
        left = max_requests - api.requests_sent - reserved
        if not share.covered:
            room_for_the_first = left
        # Each collection takes at least one request to count it and one to list it.
        if left >= 2 * len(urls):
            total = sweep.total(Taxpayer(rfc, urls))
            needs = _REQUESTS_WITHOUT_A_TOTAL * len(urls) if total is None else total // PAGE_SIZE + len(urls)
            # It would not fit even as a run's first RFC.
            if total is not None and len(urls) + needs > room_for_the_first:
                share.too_large[rfc], share.overhead[rfc] = needs, max_requests - room_for_the_first + len(urls)
                continue
            # Only a listing can show whether an RFC that has no total fits, so the first one always gets its turn.
            if needs <= max_requests - api.requests_sent - reserved or not share.covered:
                share.covered[rfc] = urls
                reserved += needs
                continue
        elif not share.covered and left >= 2:
            # This RFC has more collections than the budget can even count, but a smaller one may still fit.
            share.too_large[rfc], share.overhead[rfc] = len(urls), api.requests_sent + len(urls)
            continue
        share.waiting = list(queue[position:])
        break
    share.requests = api.requests_sent
    return share
