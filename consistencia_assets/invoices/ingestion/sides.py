"""The log against the Elasticsearch index. The key is the pair of an invoice's uuid and its client's RFC.

A run takes both snapshots, and the engine then calls `read`, `look_up` and `explain_verdicts` in that order.
A pair that the index lacks is not always missing. It may be a collision: an invoice between two clients, which one
index can hold under only one of their RFCs. Or the index may have pruned it, for its age.

A row's `version` is its `updatedat` in whole seconds, by which a document is found to be out of date. An *accepted*
index for a pair is any but the dedicated index of another RFC.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.first_pass import SideRead, repeated_keys
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.sides import SecondLook
from consistencia_assets.core.errors import BadRequest, Refused
from consistencia_assets.core.run import Run
from consistencia_assets.core.text import BLANKS
from consistencia_assets.invoices.index.documents import documents_of, find
from consistencia_assets.invoices.index.layout import Layout, read_layout
from consistencia_assets.invoices.index.values import with_values
from consistencia_assets.invoices.ingestion.collisions import find_sure_collisions
from consistencia_assets.invoices.ingestion.listing import list_index
from consistencia_assets.invoices.ingestion.own_indices import OwnIndices
from consistencia_assets.invoices.ingestion.pruning import find_pruned
from consistencia_assets.invoices.ingestion.schemas import INDEX_SNAPSHOT, LOG_SNAPSHOT
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.log.rows import VERSION, Log
from consistencia_assets.invoices.log.sides import LogAndCopy, LogLookup, Snapshots, require_log_rows
from consistencia_assets.invoices.report import percentage
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.sides import Counted, Explained
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.invoices.values.columns import values_between
from consistencia_assets.invoices.values.gaps import CheckedGaps
from consistencia_assets.invoices.values.wrong import pair_values
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.schemas import GAP_EVIDENCE
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


def snapshot_log(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """For each pair, the latest of its log rows that were issued in the window. The second look adds recent writes.

    Raises if a run over all RFCs finds none.
    """
    log = _open_log(systems, work, layer.scope_of(systems.settings, run))
    snapshot = log.build_snapshot(LOG_SNAPSHOT.name, [Fragment(name) for name in LOG_SNAPSHOT.names])
    require_log_rows(snapshot.row_count, run)
    return snapshot


def snapshot_index(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """The index's documents in the window. It first announces what the run cannot see in the indices."""
    layout = inspect_index(systems).layout
    for note in layout.not_checked():
        systems.announce(note)
    return list_index(systems, work, run, layout)


@dataclass(frozen=True)
class InspectedIndex:
    # Which indices hold invoices, and how to read their fields.
    layout: Layout
    # The compared columns, such as the total, that both the log and those indices have.
    values: Values


def inspect_index(systems: Systems) -> InspectedIndex:
    """Reads the cluster's mappings and the log's columns. It lists no documents."""
    layout, in_log = read_layout(systems.elk), LOG.values(systems)
    layout, in_index = with_values(systems.elk, layout, systems.settings, in_log)
    return InspectedIndex(layout, values_between(systems.settings, in_log, in_index))


@dataclass(frozen=True)
class IndexLookup(LogLookup):
    # A row for each pair that was looked up, which says where the index has it. See located.sql.
    located: WorkTable
    # The pairs that the index lacks because it has pruned them.
    pruned: WorkTable
    # The suspects that were not looked up, because the snapshot shows that they are collisions.
    sure_collisions: Query | None = None


class LogAndIndex(LogAndCopy[IndexLookup]):
    @cached_property
    def log(self) -> Log:
        return _open_log(self.systems, self.work, self.scope)

    @cached_property
    def index(self) -> InspectedIndex:
        return inspect_index(self.systems)

    @cached_property
    def _repeated_uuids(self) -> Relation:
        """Each uuid that several of the snapshot's documents have, with their number in `target_rows`.

        Two queries need these. DuckDB stores them, and BigQuery finds them in both, which is faster than another job.
        """
        query = repeated_keys(Key(("uuid",)), self._comparable_documents(self._index_snapshot))
        return query if self.work.warehouse.is_remote else self.work.build("repeated_uuids", query)

    @cached_property
    def _index_snapshot(self) -> WorkTable:
        return self.work.reopen(INDEX_SNAPSHOT.name)

    def read(self) -> Snapshots:
        """Both snapshots, which the run's first step left, as the first pass takes them."""
        log, index = self.work.reopen(LOG_SNAPSHOT.name), self._index_snapshot
        values, documents = self.index.values, self._comparable_documents(index)
        # A listing reads doc values, the index's own form of each field, which leave out a text that is too long. So a
        # NULL in the snapshot proves nothing, and an invoice whose value should be NULL gets a second look, which reads
        # the document itself.
        texts = [name for name, rule in values.rules.items() if rule.target.kind != "timestamp"]
        source = sql_file(
            "invoices/ingestion/source.sql",
            log_snapshot=values.signed(log, "source", unreliable_nulls=texts),
            version=VERSION,
            scope=self.scope,
        )
        target = sql_file(
            "invoices/ingestion/target.sql",
            documents=values.signed(documents, "target"),
            own_indices=OwnIndices(self.index.layout),
            version=VERSION,
        )
        # A pair can repeat only if its uuid does, and those uuids are known already, so few documents are grouped.
        of_repeated_uuids = sql(
            "SELECT uuid, rfc FROM {{ documents }} WHERE uuid IN (SELECT uuid FROM {{ repeated }})",
            documents=documents,
            repeated=self._repeated_uuids,
        )
        return Snapshots(
            source=SideRead(log, source),
            target=SideRead(documents, target),
            repeated_target_keys=repeated_keys(self.key, of_repeated_uuids),
            log_snapshot=log,
            copy_snapshot=index,
        )

    def look_up(self, keys: Query, first_read: Snapshots | None) -> IndexLookup:
        """Asks the live sides for the keys, apart from those that the snapshot shows to be collisions."""
        if first_read is None:
            return super().look_up(keys, None)
        cluster, layout, snapshot = self.systems.elk, self.index.layout, first_read.copy_snapshot
        collisions = find_sure_collisions(cluster, self.work, layout, self.scope.window, keys, self.open_gaps, snapshot)
        if collisions is None:
            return super().look_up(keys, first_read)
        others = sql(
            "SELECT pair.* FROM {{ keys }} AS pair LEFT JOIN {{ collisions }} AS collision USING (uuid, rfc)"
            " WHERE collision.uuid IS NULL",
            keys=keys,
            collisions=collisions,
        )
        return replace(super().look_up(others, first_read), sure_collisions=collisions)

    def look_up_copy(self, keys: Query, log_rows: WorkTable, snapshots: Snapshots | None) -> IndexLookup:
        """Searches the live index for the invoices that the log gave, and works out where each pair is.

        `keys` are the pairs to judge, and `log_rows` is what the live log has for them. `snapshots` is None for a
        lookup of open gaps outside a run.
        """
        work, scope, layout = self.work, self.scope, self.index.layout
        documents, pairs = work.together(
            lambda: self._search_index(log_rows), lambda: work.build("keys_to_look_up", keys)
        )
        latest = self.log.latest(log_rows)
        located, value_pairs = work.together(
            lambda: self._locate(pairs, latest, documents, snapshots.copy_snapshot if snapshots else None),
            lambda: self._pair_values(pairs, latest, documents),
        )
        pruned = find_pruned(self.systems, work, scope, layout, located, self.layer.gaps(self.systems))
        source = sql_file("invoices/ingestion/logged.sql", latest=latest, version=VERSION, scope=scope)
        target = sql_file("invoices/ingestion/indexed.sql", located=located, version=VERSION)
        return IndexLookup(pairs, source, target, value_pairs, self.index.values, log_rows, located, pruned)

    def explain_verdicts(self, first_read: Snapshots, second_look: SecondLook[IndexLookup]) -> Explained:
        """Lists the missing pairs, and the anomalies: surplus, duplicated, out-of-date or misplaced documents.

        Collisions and pruned pairs are only counted.
        """
        work, lookup, verdicts = self.work, second_look.lookup, second_look.verdicts
        missing_query = sql_file(
            "invoices/ingestion/missing.sql",
            verdicts=verdicts,
            log_rows=lookup.log_rows,
            latest=self.log.latest(lookup.log_rows),
            pruned=lookup.pruned,
            scope=self.scope,
            blanks=BLANKS,
        )
        anomalies_query = sql_file(
            "invoices/ingestion/anomalies.sql", verdicts=verdicts, located=lookup.located, keys=lookup.keys
        )
        missing, anomalies = work.together(
            lambda: work.build("missing", missing_query), lambda: work.build("anomalies", anomalies_query)
        )
        documents = self._comparable_documents(first_read.copy_snapshot)
        counts = sql_file(
            "invoices/ingestion/counts.sql",
            log_snapshot=first_read.log_snapshot,
            # The snapshot's pairs that a later row of the log dates outside the window. The run does not count them.
            moved_out=self.log.moved_out(first_read.log_snapshot, lookup.log_rows),
            documents=documents,
            verdicts=verdicts,
            located=lookup.located,
            pruned=lookup.pruned,
            sure_collisions=lookup.sure_collisions,
        )
        distinct_uuids = sql_file(
            "invoices/ingestion/distinct_uuids.sql",
            missing=missing,
            documents=documents,
            repeated_uuids=self._repeated_uuids,
        )
        return Explained(missing, anomalies, counts, summary=distinct_uuids)

    def uncomparable(self, first_read: Snapshots, lookup: IndexLookup) -> Mapping[str, Query]:
        """For the quarantine: the log's rows that lack a key or a date, and the window's documents that lack a key.

        A document with no date is in no window, so it is never listed.
        """
        of_the_index = sql(
            "SELECT index_name AS _index, document_id AS _id, uuid, rfc FROM {{ documents }}"
            " WHERE (uuid IS NULL OR rfc IS NULL) AND {{ scope.is_wanted_rfc }}",
            documents=first_read.copy_snapshot,
            scope=self.scope,
        )
        return {"log": self.log.uncomparable(lookup.log_rows), "index": of_the_index}

    def complete_detail(self, lookup: IndexLookup, by_rfc: Mapping[str, Row]) -> Counted:
        """The counts by RFC, and the percentage of pairs that are not missing.

        Raises if every pair of the window is pruned, since the run has then compared nothing.
        """
        detail, run = super().complete_detail(lookup, by_rfc).detail, self.scope.run
        # `bq_uuid` counts the log's pairs in the window, and `podados` the pruned ones.
        pairs = total(detail, "bq_uuid")
        if pairs and pairs == total(detail, "podados"):
            # For a backfill this is the user's mistake, which must not count as a failure of the layer.
            error = Refused if run.is_current else BadRequest
            raise error(f"The index has pruned, or never had, everything from {run.window.show(run.timezone)}.")
        return Counted(detail, {"pct_uuid_ok": percentage(pairs - total(detail, "faltantes"), pairs)})

    def check_gaps(self, second_look: SecondLook[IndexLookup]) -> CheckedGaps:
        """What the second look shows of each open gap. A gap expires if the index would have pruned its invoice."""
        checked, pruned = super().check_gaps(second_look), second_look.lookup.pruned
        if not (pruned.row_count and checked.evidence.row_count):
            return checked
        query = sql_file(
            "invoices/ingestion/expired.sql", evidence=checked.evidence, open_gaps=self.open_gaps, pruned=pruned
        )
        return replace(checked, evidence=self.work.build(GAP_EVIDENCE.name, query))

    def _comparable_documents(self, index_snapshot: WorkTable) -> Query:
        """The snapshot's documents that have both keys, and whose RFC the run covers."""
        template = "SELECT * FROM {{ rows }} WHERE uuid IS NOT NULL AND rfc IS NOT NULL AND {{ scope.is_wanted_rfc }}"
        return sql(template, rows=index_snapshot, scope=self.scope)

    def _search_index(self, log_rows: WorkTable) -> WorkTable:
        """The live documents, at any date and under any RFC, of each uuid of these rows and of the open gaps."""
        query = sql_file("invoices/ingestion/uuids_to_search.sql", log_rows=log_rows, open_gaps=self.open_gaps)
        uuids, layout = self.work.build("uuids_to_search", query), self.index.layout

        def with_progress() -> Iterator[str]:
            for done, uuid in enumerate(self.work.column(uuids, "uuid_original"), 1):
                if done % 1000 == 0 or done == uuids.row_count:
                    self.systems.progress("Looking again by id", done, uuids.row_count)
                yield uuid

        return self.work.load(documents_of(layout, "index_lookup"), find(self.systems.elk, layout, with_progress()))

    def _locate(
        self, pairs: WorkTable, latest: Relation, documents: WorkTable, index_snapshot: WorkTable | None
    ) -> WorkTable:
        """A row for each of the pairs, which says whether the index has it, and whether in the RFC's own index."""
        own_indices = OwnIndices(self.index.layout)
        query = sql_file(
            "invoices/ingestion/located.sql",
            pairs=pairs,
            latest=latest,
            live_documents=documents,
            index_snapshot=index_snapshot,
            own_indices=own_indices.of_rfcs_in(pairs),
            is_in_an_accepted_index=own_indices.is_in_an_accepted_index,
        )
        return self.work.build("located", query)

    def _pair_values(self, pairs: WorkTable, latest: Relation, documents: WorkTable) -> Relation:
        """Each pair's values in the log, beside those of one document.

        The pair's own document is preferred to a collision's, then one in the RFC's own index, and then the newest.
        """
        own_indices = OwnIndices(self.index.layout)
        copies = sql_file(
            "invoices/ingestion/copies.sql",
            pairs=pairs,
            documents=documents,
            own_indices=own_indices.of_rfcs_in(pairs),
            is_in_an_accepted_index=own_indices.is_in_an_accepted_index,
            settling=self.scope.settling,
        )
        source_values = self.source_values(latest, self.scope.settled_before)
        best_first = "is_its_own DESC, in_own_index DESC, target.updatedat DESC"
        return pair_values(self.work, self.key, self.index.values, source_values, copies, best_first)


def _open_log(systems: Systems, work: WorkArea, scope: InvoiceScope) -> Log:
    """The log with this layer's key, the pair, which is judged by the row that was written last."""
    # A current run also judges the invoices outside its window that were written since `writes.since`, which is where
    # the last complete run stopped judging. An invoice issued before the window is judged at once. An invoice issued
    # after the window is judged only when its write has settled, because most of those are still on their way.
    is_recent_write = fragment(
        "COALESCE(load_dts >= {{ writes.since }}"
        " AND (load_dts < {{ writes.settled_before }} OR issuedat < {{ window.lower }}), FALSE)",
        writes=scope.writes,
        window=scope.window,
    )
    latest_first = Fragment("load_dts DESC, issuedat DESC, updatedat DESC")
    # A row that lacks one of these columns cannot be compared, and goes to the quarantine.
    needs = ("uuid", "rfc", "issuedat")
    return Log(systems, work, scope, Key(("uuid", "rfc")), latest_first, needs, is_recent_write)
