"""What the `Sides` of the four invoice layers share: how verdicts become findings, counts by RFC and gaps.

An anomaly is a finding other than a missing invoice or a wrong value, such as a surplus. The tallies are the numbers of
findings for each RFC and kind.
"""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.first_pass import FirstPass
from consistencia_assets.compare.sides import Lookup, ReadT, SecondLook, Sides
from consistencia_assets.invoices.finding_tables import FindingTables
from consistencia_assets.invoices.quarantine import build_set_aside
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.values.gaps import CheckedGaps, check_values_of_gaps, gaps_not_repaired
from consistencia_assets.invoices.values.wrong import find_wrong_values
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.schemas import GAP_EVIDENCE, SEEN_GAPS
from consistencia_assets.tracking.layers.evidence import AbsentGaps, find_evidence
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class InvoiceLookup(Lookup):
    # The columns whose values are compared, such as the total: those of COMPARE_COLUMNS that both sides have. The
    # inherited `value_pairs` has a row for each key, with both sides' values in these columns.
    values: Values


InvoiceLookupT = TypeVar("InvoiceLookupT", bound=InvoiceLookup)


@dataclass(frozen=True)
class Explained:
    """What a layer makes of the verdicts on its keys."""

    # A row for each missing invoice, with `is_outside` (the window) and the columns of SEEN_GAPS but tipo and columnas.
    missing: WorkTable
    # A row for each other finding about a key, such as a surplus, with `rfc`, `clave`, `tipo` and `is_outside`.
    anomalies: WorkTable
    # The detail's counts that are not numbers of findings. Its rows have `rfc`, the `name` of a count, and `n` to add.
    counts: Query
    # One row with further columns of the summary, if the layer has any that take a query.
    summary: Query | None = None


@dataclass(frozen=True)
class Counted:
    """The part of a run's findings that is in memory. `FindingTables` has the rest."""

    # A row for each RFC.
    detail: list[Row]
    # The columns of the summary that are not sums of the detail.
    summary: Row


@dataclass(frozen=True)
class InvoiceSides(Sides[ReadT, InvoiceLookupT, tuple[Counted, FindingTables]]):
    systems: Systems
    work: WorkArea
    layer: Layer
    report: InvoiceReport
    scope: InvoiceScope
    # The open gaps that are looked up along with the suspects, with the columns of OPEN_GAPS.
    open_gaps: WorkTable

    # Whether the gap of a wrong value closes once the target has a right row, even if an older row is still beside it.
    allows_older_copies: ClassVar[bool] = False

    @abstractmethod
    def explain_verdicts(self, first_read: ReadT, second_look: SecondLook[InvoiceLookupT]) -> Explained:
        """Decides which absent invoices are really missing, and finds the layer's anomalies."""

    @abstractmethod
    def uncomparable(self, first_read: ReadT, lookup: InvoiceLookupT) -> Mapping[str, Query]:
        """By the name of each side, its records that cannot be compared. They go to the quarantine.

        Such a record lacks a key or, in the log and in Syntage's invoices, a date of issue.
        """

    @abstractmethod
    def complete_detail(self, lookup: InvoiceLookupT, by_rfc: Mapping[str, Row]) -> Counted:
        """The final detail, from the counts of each RFC that has any. It raises if those counts can prove nothing."""

    @abstractmethod
    def is_side_complete(self, absent: AbsentGaps) -> bool:
        """Whether a side can be believed when it no longer has the invoices of some open gaps, which `absent` counts.

        If so, those gaps close as deleted. If not, the side may be in the middle of a reload, and they stay open.
        """

    def look_up_at_any_date(self, lookup: InvoiceLookupT) -> InvoiceLookupT:
        """Repeats a lookup of gaps with the log's rows of every date.

        To save cost, the first lookup read only the gaps' own dates of issue. A layer that does not read the log has
        nothing to repeat.
        """
        return lookup

    def rfcs_in_error(self, lookup: InvoiceLookupT) -> Relation | None:
        """The RFCs for which the run has no exact result, and so no findings. None means that there cannot be any."""
        return None

    def values(self, lookup: InvoiceLookupT) -> Values:
        return lookup.values

    def explain(
        self, first_read: ReadT, first_pass: FirstPass, second_look: SecondLook[InvoiceLookupT]
    ) -> tuple[Counted, FindingTables]:
        """Turns the verdicts into findings. Returns their counts by RFC, and the tables that list them."""
        work, lookup = self.work, second_look.lookup
        explained, wrong, gaps, set_aside = work.together(
            lambda: self.explain_verdicts(first_read, second_look),
            lambda: find_wrong_values(
                work, self.layer.name, self.key, lookup.values, second_look, self.rfcs_in_error(lookup)
            ),
            lambda: self.check_gaps(second_look),
            lambda: build_set_aside(work, self.uncomparable(first_read, lookup)),
        )
        missing, anomalies = explained.missing, explained.anomalies
        counts, tallies, own_summary, seen = work.together(
            lambda: work.rows(explained.counts),
            lambda: self._build_tallies(missing, wrong.different, anomalies),
            lambda: work.rows(explained.summary)[0] if explained.summary else {},
            lambda: self._build_seen(missing, wrong.different, anomalies, gaps.newly_wrong),
        )
        counted = self.complete_detail(lookup, self._count_by_rfc(counts, tallies))
        # `sin_clave` (without a key) counts the records that go to the quarantine.
        summary = {**counted.summary, **own_summary, **wrong.summary, "sin_clave": set_aside.row_count}
        tables = FindingTables(missing, anomalies, wrong.report_rows, tallies, seen, gaps.evidence, set_aside)
        return Counted(counted.detail, summary), tables

    def check_gaps(self, second_look: SecondLook[InvoiceLookupT]) -> CheckedGaps:
        """What the second look shows of each open gap."""
        systems, work, key, gaps = self.systems, self.work, self.key, self.open_gaps
        if not gaps.row_count:
            return CheckedGaps(work.load(GAP_EVIDENCE, []), None)
        values = second_look.lookup.values
        evidence = find_evidence(
            systems,
            work,
            self.layer.name,
            key,
            gaps,
            second_look.verdicts,
            gaps_not_repaired(work, key, values, gaps, second_look),
            self.is_side_complete,
            allows_older_copies=self.allows_older_copies,
        )
        return check_values_of_gaps(systems, work, key, values, gaps, second_look, evidence.table)

    def _build_tallies(self, missing: WorkTable, different: WorkTable, anomalies: WorkTable) -> WorkTable:
        query = sql_file("invoices/tallies.sql", missing=missing, different=different, anomalies=anomalies)
        return self.work.build("tallies", query)

    def _build_seen(
        self, missing: WorkTable, different: WorkTable, anomalies: WorkTable, newly_wrong: WorkTable | None
    ) -> WorkTable:
        """The findings that are followed as gaps, with the columns of SEEN_GAPS."""
        query = sql_file(
            "invoices/seen.sql",
            columns=Fragment(", ".join(SEEN_GAPS.names)),
            missing=missing,
            different=different,
            anomalies=anomalies if self.report.duplicates_are_gaps else None,
            newly_wrong=newly_wrong if newly_wrong and newly_wrong.row_count else None,
        )
        return self.work.build(SEEN_GAPS.name, query)

    def _count_by_rfc(self, counts: list[Row], tallies: WorkTable) -> dict[str, Row]:
        """A row of the detail for each RFC that has any count above zero."""
        report = self.report
        by_rfc: dict[str, Counter[str]] = defaultdict(Counter)
        for row in counts:
            by_rfc[row["rfc"]][row["name"]] += row["n"]
        for row in self.work.read(tallies):
            by_rfc[row["rfc"]][report.count_column_of(row)] += row["findings"]
        return {
            rfc: {"rfc": rfc, **{name: of_rfc[name] for name in report.totals}, "cuadra": report.matches(of_rfc)}
            for rfc, of_rfc in by_rfc.items()
            if any(of_rfc.values())
        }
