"""The two ways in which `reprocess` can repair invoices that need not be gaps: --id, which names them, and --anomalies.

A `Selection` chooses the records that a repair sends. `groups` are the RFCs to which the repair is limited, if any.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.text import BLANKS
from consistencia_assets.invoices.keys import typed_key_variants
from consistencia_assets.invoices.repair.arrival import ANOMALY, NAMED
from consistencia_assets.invoices.repair.pipeline import PIPELINE
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.repair.choice import Selection
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.report import PublishedReport
from consistencia_assets.warehouse.sql import Fragment, fragment, sql_file
from consistencia_assets.warehouse.work import WorkArea

_MOST_UNKNOWN_SHOWN = 5


class _OfInvoices(Selection):
    """A selection that means nothing for a declared comparison."""

    def applies_to(self, layer: Layer) -> bool:
        return layer.repair is PIPELINE


@dataclass(frozen=True)
class NamedInvoices(_OfInvoices):
    """Selects only the invoices that a person has named, whether or not they are gaps."""

    # Each is an id or a uuid, as it was typed.
    typed_keys: tuple[str, ...]
    # The layer under which an invoice that is no gap is recorded.
    layer: Layer

    left_out_reasons: ClassVar[Mapping[str, str]] = {"mended": "were gaps, and have just been found mended"}

    def __post_init__(self) -> None:
        if not all(map(typed_key_variants, self.typed_keys)):
            raise BadRequest("--id was given, but it is blank.")

    def named_gaps(self) -> Fragment:
        """An SQL condition that is true for a `gap` of one of the named invoices."""
        return fragment("gap.id IN UNNEST({{ keys }}) OR gap.uuid IN UNNEST({{ keys }})", keys=self._stored_keys())

    def other_records(
        self, systems: Systems, groups: Sequence[str], chosen_gaps: Query, were_gaps: Sequence[Row]
    ) -> Query:
        """The named invoices that the log has and that are not among the `chosen_gaps`.

        `were_gaps` has their gaps as they were before the repair looked them up again, which may have closed some.
        """
        return sql_file(
            "invoices/repair/chosen_by_id.sql",
            log=LOG.rows(systems),
            keys=self._stored_keys(),
            rfcs=groups,
            chosen_gaps=chosen_gaps,
            ids_that_were_gaps=[gap["id"] for gap in were_gaps if gap["id"]],
            layer=self.layer.name,
            kind=NAMED,
            now=systems.settings.now(),
            blanks=BLANKS,
        )

    def require_found(self, work: WorkArea, planned: WorkTable, groups: Sequence[str]) -> None:
        """Raises if a typed key is neither the id nor the uuid of any `planned` invoice."""
        found = {row[column] for row in work.read(planned) for column in ("id", "uuid")}
        if unknown := [typed for typed in self.typed_keys if not typed_key_variants(typed) & found]:
            among = " under those RFCs" if groups else ""
            raise BadRequest(
                f"Neither the log nor an open gap has {', '.join(unknown[:_MOST_UNKNOWN_SHOWN])}{among}, and a message"
                " needs its RFC. `consistencia where` looks for it, and a backfill of source makes a gap of one that"
                " never arrived."
            )

    def _stored_keys(self) -> list[str]:
        """Every form in which the log or the ledgers may hold one of the typed keys."""
        return sorted({stored for typed in self.typed_keys for stored in typed_key_variants(typed)})


@dataclass(frozen=True)
class GapsAndAnomalies(_OfInvoices):
    """Selects the open gaps, and also the documents that the latest current run found out of date or misplaced."""

    ingestion: Layer

    def other_records(
        self, systems: Systems, groups: Sequence[str], chosen_gaps: Query, were_gaps: Sequence[Row]
    ) -> Query | None:
        """The out-of-date and misplaced documents that have no open gap. None if ingestion has had no current run."""
        run = self.ingestion.latest_run(systems, current=True)
        if not run:
            return None
        return sql_file(
            "invoices/repair/chosen_anomalies.sql",
            anomalies=PublishedReport(systems.report_dataset, self.ingestion.report).select("anomalies", run),
            gap_states=self.ingestion.gaps(systems).own_states(),
            log=LOG.rows(systems),
            rfcs=groups,
            layer=self.ingestion.name,
            kind=ANOMALY,
            run_at=run["run_at"],
            blanks=BLANKS,
        )
