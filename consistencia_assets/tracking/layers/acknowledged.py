"""Lists the acknowledgements in force, and says what one covers, for the terminal and for Dagster alike.

A request is one use of `ack`. In the ledger, `clave` is a gap's key or a quarantined file's id, and `rfc` is a group.
A row with no `gap_id` covers its whole group.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

from consistencia_assets.core.foreign import foreign, in_full
from consistencia_assets.core.shown_keys import FEW_KEYS
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import end_of_day, local_date, show
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.acknowledgements import FILE_PREFIX, listed_acknowledgements
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS
from consistencia_assets.warehouse.interface import Row


@dataclass(frozen=True)
class Covered:
    """What one request covers."""

    # The names of the layers, with commas between them.
    layers: str
    # How much it covers, such as "2 gaps" or "every gap of 1 RFC".
    amount: str
    # The first few keys, groups or ids of files. Those that Dagster may not show are marked as foreign text.
    names: str
    # How many quarantined files it covers.
    files: int = 0

    def __str__(self) -> str:
        return f"{self.amount} in {self.layers} ({self.names})"


@dataclass(frozen=True)
class Acknowledged:
    """One request, as far as it is still in force."""

    covered: Covered
    by: str
    # When it ends, as in "through 2026-12-31" or "until 2027-01-01 07:00 Madrid". None: when it is undone.
    end: str | None
    reason: str

    def row(self) -> Row:
        """The request as the terminal's table shows it. The long text comes last, since only that column wraps."""
        return {
            "by": self.by,
            "through": self.end.removeprefix("through ") if self.end else "no end",
            "covers, and why": f"{in_full(str(self.covered))}: {self.reason}",
        }

    def narrow_row(self, read: Callable[[str], str]) -> Row:
        """The same in two columns whose text wraps, since an asset's page cuts off a wide table."""
        until = self.end or "with no end"
        return {"covers": read(str(self.covered)), "by whom, until when and why": f"{self.by}, {until}: {self.reason}"}


def list_acknowledged(systems: Systems, layers: Sequence[Layer]) -> list[Acknowledged]:
    """The requests that still cover something in these layers, the latest first. This takes at most one query."""
    gaps = gaps_of(systems, layers)
    if not (
        gaps.ledgers.has_acknowledgements and systems.warehouse.size(systems.report_dataset.table(ACKNOWLEDGEMENTS))
    ):
        return []
    rows = systems.warehouse.rows(listed_acknowledgements(gaps.each_acknowledgement_in_force()))
    # The ledger does not show that a file was corrected, and so has left the quarantine.
    with_files = {row["layer"] for row in rows if _is_of_a_file(row)}
    quarantined = {
        (layer.name, file["id"])
        for layer in layers
        if layer.name in with_files
        for file in layer.in_quarantine(systems, acknowledged_too=True)
    }
    rows = [row for row in rows if not _is_of_a_file(row) or (row["layer"], row["clave"]) in quarantined]
    requests = [list(of_one) for _, of_one in groupby(rows, itemgetter("secuencia", "aceptado_en"))]
    return [_as_acknowledged(layers, request, systems.settings.timezone) for request in requests]


def describe_covered(layers: Sequence[Layer], rows: Sequence[Row], gaps: int | None = None) -> Covered:
    """What these rows of one request cover. `gaps` is the number of its gaps, if the rows have only some of them."""
    by_name = {layer.name: layer for layer in layers}
    where = ", ".join(sorted({row["layer"] for row in rows}))
    if not rows[0]["gap_id"]:
        groups, noun = sorted({row["rfc"] for row in rows}), by_name[rows[0]["layer"]].public_group_noun
        # Only an invoice layer has a noun for its groups. A comparison's groups are values from the user's data.
        names = _name_a_few(groups, groups if noun else [], len(groups))
        return Covered(where, f"every present and later gap of {count_of(len(groups), noun or 'group')}", names)
    files = sum(map(_is_of_a_file, rows))
    gaps = len(rows) - files if gaps is None else gaps
    amounts = [count_of(count, noun) for count, noun in ((gaps, "gap"), (files, "quarantined file")) if count]
    rows = sorted(rows, key=lambda row: (len(row["clave"]), row["clave"]))[:FEW_KEYS]
    shown = [row["clave"] if _is_of_a_file(row) else by_name[row["layer"]].shown_key(row["clave"]) for row in rows]
    public = list(filter(None, shown))
    names = _name_a_few([row["clave"] for row in rows], public, gaps + files)
    return Covered(where, " and ".join(amounts), names, files)


def _as_acknowledged(layers: Sequence[Layer], request: Sequence[Row], timezone: str) -> Acknowledged:
    first = request[0]
    end = first["aceptado_hasta"] and _describe_end(first["aceptado_hasta"], timezone)
    covered = describe_covered(layers, request, first["gaps"])
    return Acknowledged(covered, first["aceptado_por"], end, first["motivo"])


def _describe_end(end: datetime, timezone: str) -> str:
    """The last day, or else the time: one that was made under another time zone ends at that zone's midnight."""
    last_day = local_date(end - timedelta(seconds=1), timezone)
    return f"through {last_day}" if end == end_of_day(last_day, timezone) else f"until {show(end, timezone)}"


def _name_a_few(names: Sequence[str], public: Sequence[str], in_all: int) -> str:
    """The first of `in_all` names. Where only our own words are shown, those that are not `public` are only counted."""
    names, public = names[:FEW_KEYS], public[:FEW_KEYS]

    def listed(shown: Sequence[str], others: str) -> str:
        rest = in_all - len(shown)
        return " and ".join(filter(None, [", ".join(shown), f"{rest:,} {others}" if rest else ""]))

    in_full = listed(names, "more")
    return in_full if list(names) == list(public) else foreign(in_full, listed(public, "not shown"))


def _is_of_a_file(row: Row) -> bool:
    return str(row["gap_id"]).startswith(FILE_PREFIX)
