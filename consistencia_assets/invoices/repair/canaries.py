"""The first messages of a pass. They show that the pipeline is on, and writes where it should."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.invoices.index.documents import find
from consistencia_assets.invoices.index.layout import Layout, read_layout
from consistencia_assets.invoices.log import within
from consistencia_assets.invoices.repair.messages import send
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.pubsub.topic import Topic
from consistencia_assets.tracking.layers.verify import look_again
from consistencia_assets.warehouse.interface import Row

_LONGEST_PAUSE_SECONDS = 60
_CONTROL_TAG = "control"


def choose(candidates: Iterable[Row], layout: Layout | None) -> list[Row]:
    """One for each index concerned. Each pass takes others, so that one bad invoice blocks nothing."""

    def rank(candidate: Row) -> tuple[object, ...]:
        # Watching for a source gap costs a scan of the log.
        return (candidate["times_canary"], candidate["intentos"], candidate["layer"] != "ingestion", candidate["id"])

    best: dict[str, Row] = {}
    for candidate in candidates:
        own_index = layout.own_index(candidate["rfc"]) if layout else ""
        best[own_index] = min(best.get(own_index, candidate), candidate, key=rank)
    # An index whose every gap has had its turn would block the others for ever, if those gaps are bad.
    untried = [canary for canary in best.values() if not canary["times_canary"]]
    return untried or sorted(best.values(), key=rank)[:1]


def await_arrival(systems: Systems, layout: Layout | None, canaries: Sequence[Row], patience: timedelta) -> list[Row]:
    """Returns those that have not arrived by then."""
    waiting = list(canaries)
    for _ in _polling(patience):
        if not (waiting := _not_arrived(systems, layout, waiting)):
            break
        systems.progress("Waiting for the canaries", len(canaries) - len(waiting), len(canaries))
    return waiting


def have_arrived(systems: Systems, canaries: list[Row]) -> bool:
    """Whether all the canaries of an earlier pass are where they belong by now."""
    uses_index = systems.settings.elk_host or any(canary["layer"] == "ingestion" for canary in canaries)
    layout = read_layout(systems.elk) if uses_index else None
    if layout:  # The index is asked first, since watching for a source gap costs a scan of the log.
        found = documents_by_uuid(systems, layout, canaries)
        if not all(is_in_place(canary, found[canary["uuid"]], layout) for canary in canaries):
            return False
    return not _not_arrived(systems, layout, canaries)


def pipeline_is_running(work: WorkArea, topic: Topic, patience: timedelta) -> bool:
    """Sends an invoice that the pipeline has delivered before, and watches the log for another row of it.

    Nothing else tells a pipeline that is off from one that drops every canary.
    """
    now = work.systems.settings.now()
    recent = within(work, Window(now - timedelta(days=work.systems.settings.window_days), now))
    for control in recent.rows("invoices/repair/control_invoice.sql"):
        day = timedelta(days=1)
        watch = within(work, Window(control["issuedat"] - day, control["issuedat"] + day)).given(id=control["id"])
        before = watch.rows("invoices/repair/rows_of_invoice.sql")
        _, failure = send(work, topic, [control], _CONTROL_TAG, automatic=False)
        if failure:
            raise failure
        return any(watch.rows("invoices/repair/rows_of_invoice.sql") != before for _ in _polling(patience))
    return False


def _polling(patience: timedelta) -> Iterator[None]:
    """At once, then at growing intervals, and last when the time is up."""
    deadline, pause = time.monotonic() + patience.total_seconds(), 0.5
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        yield


def documents_by_uuid(systems: Systems, layout: Layout, candidates: Sequence[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for batch in find(systems.elk, layout, [candidate["uuid_original"] for candidate in candidates]):
        for document in batch.to_pylist():
            found[document["uuid"]].append(document)
    return found


def is_in_place(candidate: Row, documents: Sequence[Row], layout: Layout) -> bool:
    """Whether its RFC's own index has it, and as new as the log if it was out of date."""
    own_index = layout.names.get(layout.own_index(candidate["rfc"]), ())
    if not any(document["index_name"] in own_index for document in documents):
        return False
    versions = [document["updatedat"] for document in documents if document["rfc"] == candidate["rfc"]]
    wanted = candidate["updatedat"] and candidate["updatedat"].replace(microsecond=0)
    return not wanted or any(version and version >= wanted for version in versions)


def _mended(systems: Systems, canaries: Sequence[Row]) -> set[str]:
    """Of gaps with a wrong value, which were there all along. Only the right value shows that one has arrived."""
    for layer in LAYERS:
        if gap_ids := [canary["gap_id"] for canary in canaries if canary["layer"] == layer.name]:
            look_again(systems, layer, gap_ids=gap_ids)
    work = WorkArea(systems).given(gap_ids=[canary["gap_id"] for canary in canaries])
    return {row["gap_id"] for row in work.rows("invoices/repair/found_mended.sql")} if canaries else set()


def _not_arrived(systems: Systems, layout: Layout | None, canaries: list[Row]) -> list[Row]:
    logged = {}
    if ids := [canary["id"] for canary in canaries if canary["layer"] == "source" or canary["tipo"] == "named"]:
        rows = WorkArea(systems).naming(logged=LOG.rows(systems)).given(ids=ids).rows("invoices/repair/logged_ids.sql")
        logged = {row["id"]: row["logged_rows"] for row in rows}
    mended = _mended(systems, [canary for canary in canaries if canary["tipo"] == "diferente"])
    found = documents_by_uuid(systems, layout, canaries) if layout else {}
    waiting = []
    for canary in canaries:
        documents = found.get(canary["uuid"], [])
        in_place = layout is None or is_in_place(canary, documents, layout)
        in_log = canary["id"] not in ids or logged.get(canary["id"], 0) > canary["logged_rows"]
        is_right = canary["tipo"] != "diferente" or canary["gap_id"] in mended
        astray = [document["index_name"] for document in documents if document["rfc"] == canary["rfc"]]
        # Only a missing document is known to have had no document before.
        if layout and astray and not in_place and (canary["layer"], canary["tipo"]) == ("ingestion", "faltante"):
            raise ConsistenciaError(
                f"The canary {canary['uuid']} arrived in {astray[0]}, not in {layout.own_index(canary['rfc'])}."
                " Restart the pipeline from a freshly published template. Nothing else was sent.",
                remedy="restart the pipeline from a freshly published template",
            )
        if not (in_place and in_log and is_right):
            waiting.append(canary)
    return waiting
