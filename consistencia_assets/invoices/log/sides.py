"""The log as the source of a comparison. Ingestion and transform each add their own copy: the index, or the model."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from consistencia_assets.compare.first_pass import FirstRead
from consistencia_assets.compare.key import Key
from consistencia_assets.core.run import Run
from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.findings import require_source_rows
from consistencia_assets.invoices.log.rows import Log
from consistencia_assets.invoices.sides import Counted, InvoiceLookup, InvoiceSides
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.tracking.layers.evidence import AbsentGaps
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql, sql_file


@dataclass(frozen=True, kw_only=True)
class Snapshots(FirstRead):
    """Both sides as the first pass takes them, and the two snapshots from which they were made."""

    log_snapshot: WorkTable
    copy_snapshot: WorkTable


@dataclass(frozen=True)
class LogLookup(InvoiceLookup):
    # The rows that the live log gave, with the columns of log_rows.sql.
    log_rows: WorkTable


LogLookupT = TypeVar("LogLookupT", bound=LogLookup)


class LogAndCopy(InvoiceSides[Snapshots, LogLookupT]):
    """The `Sides` of a layer whose source is the log. A row's version is its `updatedat`."""

    has_versions = True

    @property
    @abstractmethod
    def log(self) -> Log: ...

    @abstractmethod
    def look_up_copy(self, keys: Query, log_rows: WorkTable, snapshots: Snapshots | None) -> LogLookupT:
        """Asks the live copy for the keys, once the log has answered with `log_rows`."""

    @property
    def key(self) -> Key:
        return self.log.key

    def look_up(self, keys: Query, first_read: Snapshots | None) -> LogLookupT:
        """Asks the live log and then the live copy. `first_read` is None if only open gaps are looked up.

        The log goes first, because only its answer tells which invoices outside the window were written recently.
        """
        if first_read is None:
            return self.look_up_copy(keys, self.log.look_up_gaps(keys, self.open_gaps), None)
        log_rows = self.log.look_up(keys, first_read.log_snapshot)
        all_keys = sql_file(
            "invoices/log/with_recent_writes.sql", key=self.key, keys=keys, latest=self.log.latest(log_rows)
        )
        return self.look_up_copy(all_keys, log_rows, first_read)

    def look_up_at_any_date(self, lookup: LogLookupT) -> LogLookupT:
        """Repeats a lookup of gaps with the log's rows of every date, and not only of the gaps' own dates."""
        log_rows = self.log.look_up_gaps(lookup.keys, self.open_gaps, at_any_date=True)
        return self.look_up_copy(sql("SELECT * FROM {{ keys }}", keys=lookup.keys), log_rows, None)

    def source_values(self, latest: Relation, due_before: datetime) -> Query:
        """The log's `latest` rows, in the form in which `pair_values` sets their values beside those of the copy.

        Rows that were written from `due_before` on are not due.
        """
        clave = self.key.parts[0]
        return sql_file(
            "invoices/log/source_values.sql", latest=latest, clave=clave, due_before=due_before, blanks=BLANKS
        )

    def complete_detail(self, lookup: LogLookupT, by_rfc: Mapping[str, Row]) -> Counted:
        """The run's detail: the counts of `by_rfc`, unchanged. Raises if the log has no invoice in the window."""
        detail = list(by_rfc.values())
        # The snapshot was not empty, but the log may since have given each of its invoices a date outside the window.
        # Only transform has `pendientes`, the ids that are not yet due in the model and so are not among the expected.
        in_window = [self.report.expected, *({"pendientes"} & self.report.totals.keys())]
        require_log_rows(sum(total(detail, count) for count in in_window), self.scope.run)
        return Counted(detail, {})

    def is_side_complete(self, absent: AbsentGaps) -> bool:
        """Whether the log still has most of the invoices that an earlier run counted, in that run's window.

        `absent` describes the open gaps whose invoices the log no longer has. They close as deleted only if this is
        true, since otherwise the log is probably being reloaded.
        """
        count = self.report.totals[self.report.expected]
        earlier = self.layer.largest_run(self.systems, count, absent.since)
        window = Window(earlier["window_lower"], earlier["window_end"]) if earlier else self.scope.window
        invoices = sql("SELECT DISTINCT uuid, rfc FROM {{ log }}", log=LOG.dated(self.systems).within(window))
        return absent.side_has_most_rows(self.work.count(invoices), earlier[count] if earlier else 0)


def require_log_rows(rows: int, run: Run) -> None:
    """Raises if a run over all RFCs found no row of the log."""
    require_source_rows(rows, run, "warehouse", "The log")
