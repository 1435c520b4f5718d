"""Syntage's invoices against the log, by id.

"The values" are the columns of COMPARE_COLUMNS, such as the total. An RFC's *troubles* are the reasons, found in the
second look, why it has no exact result.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from consistencia_assets.compare.differences import Values
from consistencia_assets.core.text import BLANKS, count_of
from consistencia_assets.invoices.listing.schemas import SYNTAGE_SNAPSHOT
from consistencia_assets.invoices.listing.sides import KEY, ListingLookup, Listings, SyntageAndCopy
from consistencia_assets.invoices.listing.snapshot import SyntageSnapshot
from consistencia_assets.invoices.log.rows import Log
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.sides import Counted
from consistencia_assets.invoices.source.asking import ask_syntage
from consistencia_assets.invoices.syntage.values import DOCUMENTED, RequestedValues, as_field
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.invoices.values.columns import SideColumns, values_between, wanted
from consistencia_assets.invoices.values.wrong import no_value_pairs, pair_values
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


def open_log(systems: Systems, work: WorkArea, scope: InvoiceScope) -> Log:
    """The log as this layer's copy. A key is an id and its RFC, and is judged by the row that was written last."""
    return Log(systems, work, scope, KEY, Fragment("load_dts DESC, issuedat DESC, updatedat DESC, uuid"))


def requested_values(systems: Systems) -> RequestedValues:
    """The values to ask Syntage for: those of COMPARE_COLUMNS that the log has."""
    in_log = LOG.values(systems).fields
    return RequestedValues({name: column for name, column in wanted(systems.settings).items() if column in in_log})


@dataclass(frozen=True)
class SyntageLookup(ListingLookup):
    # The rows that the live log gave, with the columns of log_rows.sql.
    log_rows: WorkTable
    # What Syntage answered about single invoices, with the columns of ANSWERS and the values.
    answers: WorkTable


class SyntageAndLog(SyntageAndCopy[SyntageLookup]):
    @cached_property
    def log(self) -> Log:
        return open_log(self.systems, self.work, self.scope)

    def read(self) -> Listings:
        """The snapshots that the run's first step left, as the first pass takes them."""
        syntage = SyntageSnapshot.reopen(self.work, self.scope.window)
        return self.reopen_listings(syntage, self._values_given_in(syntage.records))

    def look_up(self, keys: Query, first_read: Listings | None) -> SyntageLookup:
        """Asks the live log for the keys, and then Syntage for the surplus candidates and the open gaps.

        A surplus candidate is an id that the log has in the window and that the listing lacks. `first_read` is None if
        only open gaps are looked up, and there is no listing.
        """
        systems, work, requested = self.systems, self.work, requested_values(self.systems)
        stored_keys = work.build("keys_to_look_up", keys)
        if first_read:
            syntage, log_rows = first_read.syntage, self.log.look_up(stored_keys, first_read.warehouse_ids)
            moved_out = work.build("moved_out", self.log.moved_out(first_read.warehouse_ids, log_rows))
        else:
            syntage = SyntageSnapshot.empty(work, requested.added_to(SYNTAGE_SNAPSHOT), self.scope.window)
            log_rows, moved_out = self.log.look_up_gaps(stored_keys, self.open_gaps), None
        latest = self.log.latest(log_rows)
        query = sql_file("invoices/source/stored.sql", keys=stored_keys, latest=latest, log_rows=log_rows)
        stored = work.build("stored", query)
        candidates = self.build_surplus_candidates(stored_keys, stored)
        answers = ask_syntage(systems, work, self.scope, requested, syntage, candidates, self.open_gaps, stored, latest)
        values = first_read.values if first_read else self._values_given_for_gaps(answers)
        value_pairs, troubles = work.together(
            lambda: self._pair_values(values, stored_keys, syntage, answers, latest),
            lambda: self.build_troubles(candidates, answers),
        )
        source = self.still_at_syntage(stored_keys, answers)
        return SyntageLookup(
            stored_keys, source, stored, value_pairs, values, syntage, troubles, moved_out, log_rows, answers
        )

    def look_up_at_any_date(self, lookup: SyntageLookup) -> SyntageLookup:
        """Pairs the values again with the log's rows of every date, since a lookup of gaps reads only their own dates.

        Syntage's answers are kept, to save requests.
         Syntage's answers are kept, to save requests."""
        log_rows = self.log.look_up_gaps(lookup.keys, self.open_gaps, at_any_date=True)
        latest = self.log.latest(log_rows)
        value_pairs = self._pair_values(lookup.values, lookup.keys, lookup.syntage, lookup.answers, latest)
        return replace(lookup, log_rows=log_rows, value_pairs=value_pairs)

    def uncomparable(self, first_read: Listings, lookup: SyntageLookup) -> Mapping[str, Query]:
        """The records of the log and of Syntage that lack a key or a date, for the quarantine."""
        return {"log": self.log.uncomparable(lookup.log_rows), "syntage": first_read.syntage.uncomparable}

    def complete_detail(self, lookup: SyntageLookup, by_rfc: Mapping[str, Row]) -> Counted:
        """The detail, with a row for each RFC that was to be listed.

        SOURCE_METHOD=counts lets an RFC be checked by its count alone (its `metodo` is `conteo`). The values of such
        RFCs were not compared, so this announces how many there are.
        """
        counted = super().complete_detail(lookup, by_rfc)
        if lookup.values.rules and (rfcs := sum(row["metodo"] == "conteo" for row in counted.detail)):
            self.systems.announce(
                f"With SOURCE_METHOD=counts, the values of {count_of(rfcs, 'RFC')} were not compared,"
                " except in recent writes."
            )
        return counted

    def _pair_values(
        self, values: Values, keys: WorkTable, syntage: SyntageSnapshot, answers: WorkTable, latest: Relation
    ) -> Relation:
        """Each invoice's values at Syntage beside those of its `latest` row in the log."""
        if not values.rules:
            return no_value_pairs(KEY, keys)
        source_values = sql_file(
            "invoices/source/source_values.sql",
            keys=keys,
            listed=syntage.comparable,
            answers=answers,
            columns=Fragment(", ".join(values.rules)),
            settling=self.scope.settling,
            blanks=BLANKS,
        )
        # `swept` has a row for each RFC, whose `metodo` says whether it was listed or only counted.
        only_counted = [row["rfc"] for row in self.work.read(syntage.swept) if row["metodo"] == "conteo"]
        copies = sql_file(
            "invoices/source/copies.sql", keys=keys, latest=latest, only_counted=only_counted, scope=self.scope
        )
        return pair_values(self.work, KEY, values, source_values, copies, "target.load_dts DESC")

    def _values_given_for_gaps(self, answers: WorkTable) -> Values:
        """The values to compare when only open gaps are looked up.

        The gaps' invoices are too few to show that Syntage lacks a column. So Syntage is also taken to have each column
        that the user has named or, if the user has named none, each column in which a gap differed.
        """
        settings = self.systems.settings
        column_lists = self.work.column(self.open_gaps, "columnas")
        differed = {name for columns in column_lists for name in (columns or "").split(",")}
        invoices = sql("SELECT * FROM {{ answers }} WHERE NOT deleted", answers=answers)
        return self._values_given_in(invoices, wanted(settings) if settings.compare_columns else differed)

    def _values_given_in(self, invoices: Relation, known_to_exist: Collection[str] = ()) -> Values:
        """The value columns that both sides have. The `invoices`, which Syntage gave, show which ones it has.

        A reply may leave out a field that is null. So Syntage has a field if any of the invoices has a value for it, if
        there are no invoices to tell by, or if its name is `known_to_exist`.
        """
        settings, columns = self.systems.settings, requested_values(self.systems).names
        if not columns:
            return Values({})
        counts = Fragment(", ".join(f"COUNT({column}) AS {column}" for column in columns.values()))
        query = sql("SELECT COUNT(*) AS invoices, {{ counts }} FROM {{ rows }}", counts=counts, rows=invoices)
        [given] = self.work.rows(query.named("values_given"))
        # A field that the user has named also counts as existing if Syntage documents it.
        known = {*known_to_exist, *(DOCUMENTED if settings.compare_columns else ())}
        names = [name for name, column in columns.items() if given[column] or name in known or not given["invoices"]]
        at_syntage = SideColumns.among(settings, "Syntage", map(as_field, names))
        return values_between(settings, at_syntage, LOG.values(self.systems))
