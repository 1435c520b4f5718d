"""Tells whether the pipeline has written an invoice that was sent to it, by looking in the index and in the log.

A candidate is an invoice for which a repair may send a message. If it is a gap, its `kind` is the gap's `tipo`.
A client's *own index* is here the one in which its invoices belong, which for most clients is the shared one.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import find
from consistencia_assets.invoices.index.layout import Layout
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import SIGHTINGS
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.route import CanaryAstray, Control, Watcher
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# The kinds of the candidates that are no gaps: an invoice that was named with --id, and a document that is out of date
# or in the wrong index. The queries of selections.py give these kinds.
NAMED, ANOMALY = "named", "anomaly"


@dataclass(frozen=True)
class InvoiceWatcher(Watcher):
    """Watches for the effect of a repair's messages.

    A candidate's `group_name` is its client's RFC. A large client has an index of its own, and the others share one.
    """

    systems: Systems
    # The indices and aliases that hold the invoices. None means that the installation has no index.
    layout: Layout | None

    def destination(self, candidate: Candidate) -> str:
        """The client's index. Each destination gets a canary of its own.

        A pipeline that was started from an old template may not know that a large client has an index of its own.
        """
        return self.layout.own_index(candidate.group_name) if self.layout else ""

    def is_costly_to_watch(self, candidate: Candidate) -> bool:
        """Watching for a gap of `source` takes a scan of the log, whereas one of `ingestion` shows in the index."""
        return candidate.layer != "ingestion"

    def needs_lookup(self, canary: Candidate) -> bool:
        """Whether the canary counts as arrived only once a lookup has closed its gap.

        An invoice with a wrong value was there all along, so only a comparison of its values shows its arrival.
        """
        return canary.kind == "diferente"

    def not_arrived(self, canaries: Sequence[Candidate]) -> Iterator[Candidate]:
        """Yields the canaries that their own index lacks, and then those whose new row the log still lacks."""
        if self.layout:
            yield from self._not_in_own_index(canaries, self.layout)
        # The layer `source` finds what the log lacks, and a named invoice may have been in the index all along. So
        # for these two, only a new row of the log shows that the message has arrived.
        yield from self._without_new_log_row(
            [canary for canary in canaries if canary.layer == "source" or canary.kind == NAMED]
        )

    def still_needed(self, candidates: Sequence[Candidate]) -> Sequence[Candidate]:
        """Leaves out the anomalies whose documents are by now up to date and in the right index."""
        anomalies = [candidate for candidate in candidates if candidate.kind == ANOMALY]
        if not (self.layout and anomalies):
            return candidates
        still_anomalous = set(self._not_in_own_index(anomalies, self.layout))
        return [candidate for candidate in candidates if candidate.kind != ANOMALY or candidate in still_anomalous]

    def control(self) -> Control | None:
        """An invoice with which to test whether the pipeline is running, or None if the log's window has none.

        It is the invoice that the pipeline delivered last. It has arrived again when the log gains a row of it.
        """
        settings, work = self.systems.settings, WorkArea(self.systems.warehouse)
        now, day = settings.now(), timedelta(days=1)
        latest_delivered = sql_file(
            "invoices/repair/control_invoice.sql",
            log=LOG.dated(self.systems).within(Window(now - settings.window_days * day, now)),
            sightings=self.systems.report_dataset.table(SIGHTINGS),
            blanks=BLANKS,
        )
        if not (invoice := next(iter(work.rows(latest_delivered)), None)):
            return None
        # The log is read only around the invoice's date of issue, so that each poll costs a few partitions.
        log = LOG.dated(self.systems).within(Window(invoice["issuedat"] - day, invoice["issuedat"] + day))
        its_rows = sql("SELECT id FROM {{ log }} WHERE id = {{ id }}", log=log, id=invoice["id"])
        rows_before = work.count(its_rows)
        record = Candidate(
            layer="source",
            group_name=invoice["rfc"],
            kind=NAMED,
            found_at=now,
            id=invoice["id"],
            id_original=invoice["id_original"],
        )
        return Control(record, has_arrived=lambda: work.count(its_rows) != rows_before)

    def _not_in_own_index(self, candidates: Sequence[Candidate], layout: Layout) -> Iterator[Candidate]:
        """Yields the candidates whose client's index lacks their document, or has an older version than expected."""
        documents: dict[str | None, list[Row]] = defaultdict(list)
        for batch in find(
            self.systems.elk, layout, [candidate.uuid_original for candidate in candidates if candidate.uuid_original]
        ):
            for document in batch.to_pylist():
                documents[document["uuid"]].append(document)
        for candidate in candidates:
            if not _is_in_place(candidate, documents[candidate.uuid], layout):
                _require_not_astray(candidate, documents[candidate.uuid], layout)
                yield candidate

    def _without_new_log_row(self, canaries: Sequence[Candidate]) -> list[Candidate]:
        """The canaries of which the log has no more rows than it had before they were sent."""
        if not canaries:
            return []
        ids = [canary.id for canary in canaries if canary.id]
        query = sql_file("invoices/repair/logged_ids.sql", log=LOG.rows(self.systems), ids=ids)
        rows_now = {row["id"]: row["logged_rows"] for row in WorkArea(self.systems.warehouse).rows(query)}
        return [canary for canary in canaries if rows_now.get(canary.id, 0) <= canary.rows_before]


def _is_in_place(candidate: Candidate, documents: Sequence[Row], layout: Layout) -> bool:
    """Whether the client's own index has the invoice, in a version no older than the candidate's expected one.

    `documents` are those that have the invoice's uuid, in any index and for any client.
    """
    own_indices = layout.names.get(layout.own_index(candidate.group_name), ())
    if not any(document["index_name"] in own_indices for document in documents):
        return False
    # Only a document that was out of date has an expected version: the `updatedat` of its latest row in the log.
    if not candidate.expected_version:
        return True
    # Versions are compared to the second, since the log and the index keep different fractions of one.
    expected = candidate.expected_version.replace(microsecond=0)
    versions = [document["updatedat"] for document in documents if document["rfc"] == candidate.group_name]
    return any(version and version >= expected for version in versions)


def _require_not_astray(canary: Candidate, documents: Sequence[Row], layout: Layout) -> None:
    """Given a canary that is not in its client's index, raises if the pipeline has just written it to another index."""
    # Only a missing document is known to have been in no index before. Any other may have been misplaced long ago.
    if (canary.layer, canary.kind) != ("ingestion", "faltante"):
        return
    for document in documents:
        if document["rfc"] == canary.group_name:
            own_index = layout.own_index(canary.group_name)
            raise CanaryAstray(
                f"The canary {canary.uuid} arrived in {document['index_name']}, not in {own_index}."
                " Restart the pipeline from a freshly published template. Nothing else was sent.",
                remedy="restart the pipeline from a freshly published template",
            )
