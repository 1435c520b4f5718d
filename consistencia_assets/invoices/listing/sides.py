"""Syntage as the source of a comparison. The layer `source` adds the log as the copy, and `items` the table of items.

A *surplus candidate* is an id that the warehouse has and that Syntage's listing lacks. `answers` has what Syntage said
when the second look asked it for single ids.

`swept` has a row for each RFC. Its `estado` is ok, error, or no_encontrado if Syntage does not know the RFC. Its
`metodo` is ids if the RFC was listed, or conteo if it was only counted, because both sides had the same count.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.first_pass import FirstRead, SideRead
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.sides import SecondLook
from consistencia_assets.core.text import BLANKS
from consistencia_assets.invoices.listing.schemas import RFCS, WAREHOUSE_IDS
from consistencia_assets.invoices.listing.snapshot import SyntageSnapshot
from consistencia_assets.invoices.sides import Counted, Explained, InvoiceLookup, InvoiceSides
from consistencia_assets.tracking.layers.evidence import AbsentGaps
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql, sql_file

# The warehouse may have this many ids of an RFC that Syntage's listing lacks. More would take too many requests to
# confirm, and would point to a wrong listing rather than to deletions.
MOST_SURPLUS_CANDIDATES = 1000
# An id belongs to one RFC, so it names a record by itself. The RFC is in the key because Syntage is listed by RFC.
KEY = Key(("id", "rfc"), shown_by=("id",))


@dataclass(frozen=True, kw_only=True)
class Listings(FirstRead):
    """The snapshots that the run's first step left."""

    syntage: SyntageSnapshot
    warehouse_ids: WorkTable
    # The RFCs that were to be listed, each with its number of ids in the warehouse (`bq_count`).
    rfcs: WorkTable
    values: Values


@dataclass(frozen=True)
class ListingLookup(InvoiceLookup):
    syntage: SyntageSnapshot
    # The RFCs that turned out to have no exact result, each with its `error`.
    troubles: WorkTable
    # The ids of the warehouse's snapshot to which a later row of the log has given a date outside the window. It is
    # None for line items, which have no window, and when only open gaps are looked up.
    moved_out: WorkTable | None


ListingLookupT = TypeVar("ListingLookupT", bound=ListingLookup)


class SyntageAndCopy(InvoiceSides[Listings, ListingLookupT]):
    """The `Sides` of a layer whose source is a listing from Syntage.

    In the second look, a subclass asks the warehouse first. Only what that leaves open is then asked of Syntage.
    """

    @property
    def key(self) -> Key:
        return KEY

    def reopen_listings(self, syntage: SyntageSnapshot, values: Values) -> Listings:
        """Both sides for the first pass, limited to the RFCs that Syntage listed without an error."""
        warehouse_ids, swept = self.work.reopen(WAREHOUSE_IDS.name), syntage.swept
        listed_rfcs = sql("SELECT rfc, metodo FROM {{ swept }} WHERE estado = 'ok'", swept=swept)
        template = "SELECT * FROM {{ rows }} WHERE rfc IN (SELECT rfc FROM {{ rfcs }})"
        source = sql(template, rows=syntage.comparable, rfcs=listed_rfcs)
        # For an RFC that was only counted, Syntage listed just the recent writes, so the warehouse's ids prove nothing.
        listed_in_full = sql("SELECT rfc FROM {{ rfcs }} WHERE metodo = 'ids'", rfcs=listed_rfcs)
        target = sql(template, rows=warehouse_ids, rfcs=listed_in_full)
        return Listings(
            source=SideRead(source, values.signed(source, "source")),
            target=SideRead(target, values.signed(target, "target")),
            syntage=syntage,
            warehouse_ids=warehouse_ids,
            rfcs=self.work.reopen(RFCS.name),
            values=values,
        )

    def build_surplus_candidates(self, keys: WorkTable, stored: WorkTable) -> WorkTable:
        """The ids that the warehouse has in the window and that a complete listing lacks.

        `stored` is the warehouse's side of the second look.
        """
        return self.work.build("unlisted", sql_file("invoices/listing/unlisted.sql", keys=keys, stored=stored))

    def still_at_syntage(self, keys: WorkTable, answers: WorkTable) -> Query:
        """Syntage's side of the second look: the keys, less those that its `answers` show to be deleted."""
        return sql_file("invoices/listing/not_deleted.sql", keys=keys, answers=answers)

    def build_troubles(self, candidates: WorkTable, answers: WorkTable) -> WorkTable:
        """The RFCs that were listed but have no exact result, each with its `error`.

        Such an RFC has too many surplus `candidates`, or a lookup of one failed, or an answer disproved its listing.
        """
        query = sql_file(
            "invoices/listing/troubles.sql", candidates=candidates, answers=answers, most=MOST_SURPLUS_CANDIDATES
        )
        return self.work.build("troubles", query)

    def rfcs_in_error(self, lookup: ListingLookupT) -> Relation:
        return lookup.troubles

    def is_side_complete(self, absent: AbsentGaps) -> bool:
        """Always true, so a gap whose record is gone closes as deleted.

        An answer says "deleted" only after checks that Syntage knows the RFC, and that the API key is of our account.
        """
        return True

    def explain_verdicts(self, first_read: Listings, second_look: SecondLook[ListingLookupT]) -> Explained:
        """Lists the ids that the warehouse lacks, and those that only the warehouse has."""
        work, lookup, verdicts = self.work, second_look.lookup, second_look.verdicts
        listed, troubles = first_read.syntage.comparable, lookup.troubles
        missing_query = sql_file(
            "invoices/listing/missing.sql",
            listed=listed,
            verdicts=verdicts,
            troubles=troubles,
            scope=self.scope,
            blanks=BLANKS,
        )
        anomalies_query = sql_file(
            "invoices/listing/anomalies.sql",
            warehouse_ids=first_read.warehouse_ids,
            verdicts=verdicts,
            troubles=troubles,
        )
        missing, anomalies = work.together(
            lambda: work.build("missing", missing_query), lambda: work.build("anomalies", anomalies_query)
        )
        counts = sql_file(
            "invoices/listing/counts.sql", listed=listed, rfcs=first_read.rfcs, moved_out=lookup.moved_out
        )
        return Explained(missing, anomalies, counts)

    def complete_detail(self, lookup: ListingLookupT, by_rfc: Mapping[str, Row]) -> Counted:
        """A row for each RFC that was to be listed. One that could not be compared has NULL for its counts."""
        errors = {row["rfc"]: row["error"] for row in self.work.read(lookup.troubles)}
        with_moved_ids = set(self.work.column(lookup.moved_out, "rfc")) if lookup.moved_out else set()
        detail = []
        for outcome in self.work.read(lookup.syntage.swept):
            rfc = outcome["rfc"]
            row = {**dict.fromkeys(self.report.totals, 0), "cuadra": True, **by_rfc.get(rfc, {}), **outcome}
            if rfc in errors:
                row |= {"estado": "error", "error": row["error"] or errors[rfc]}
            if row["metodo"] == "conteo":
                # Only its recent writes were compared, so finding no wrong value does not show that there is none.
                row |= {"syntage_count": row["bq_count"], "diferentes": row.get("diferentes") or None}
            if row["estado"] != "ok":
                row |= dict.fromkeys(self.report.totals.keys() - {"bq_count"} | {"cuadra"})
            # An RFC that Syntage does not know is dropped if it was to be listed only for ids that later rows of the
            # log have taken out of the window. An RFC that the run names always keeps its row.
            has_nothing = row["estado"] == "no_encontrado" and rfc in with_moved_ids and not row["bq_count"]
            if self.scope.run.groups or not has_nothing:
                detail.append(row)
        return Counted(detail, {"rfcs_no_comparables": sum(row["estado"] != "ok" for row in detail)})
