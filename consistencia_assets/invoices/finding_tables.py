"""The work tables that hold what an invoice layer's run found, from comparing until publishing."""

from collections.abc import Mapping
from dataclasses import dataclass

from consistencia_assets.invoices.report import DIFFERENCES
from consistencia_assets.tracking.gaps.schemas import GAP_EVIDENCE, SEEN_GAPS
from consistencia_assets.tracking.layers.quarantine import SET_ASIDE
from consistencia_assets.warehouse.interface import WorkTable
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class FindingTables:
    # A row for each missing invoice, and one for each anomaly, such as a surplus.
    missing: WorkTable
    anomalies: WorkTable
    # A row for each invoice with a wrong value and each column that is wrong.
    differences: WorkTable
    # The number of findings of each RFC and kind.
    tallies: WorkTable
    # The findings that are followed as gaps, and what the lookups showed of the gaps that were already open.
    seen: WorkTable
    evidence: WorkTable
    # The records that lack a key or a date, for the quarantine.
    set_aside: WorkTable

    @classmethod
    def reopen(cls, work: WorkArea) -> "FindingTables":
        """The tables that the step which compared has left for the step that publishes."""
        return cls(
            missing=work.reopen("missing"),
            anomalies=work.reopen("anomalies"),
            differences=work.reopen(DIFFERENCES.name),
            tallies=work.reopen("tallies"),
            seen=work.reopen(SEEN_GAPS.name),
            evidence=work.reopen(GAP_EVIDENCE.name),
            set_aside=work.reopen(SET_ASIDE.name),
        )

    @property
    def for_the_report(self) -> Mapping[str, WorkTable]:
        """The tables whose rows are published, by the names that `InvoiceReport.tables` uses."""
        return {"missing": self.missing, "anomalies": self.anomalies, DIFFERENCES.name: self.differences}
