"""The first messages of a pass. They show that the pipeline is on, and writes where it should."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from consistencia_assets.connectors.index.layout import Layout
from consistencia_assets.connectors.index.reading import find
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.store.work import Work

_LONGEST_PAUSE_SECONDS = 60


def choose(candidates: Iterable[Row], layout: Layout | None) -> list[Row]:
    """One for each index concerned. Each pass takes others, so that one bad invoice blocks nothing."""

    def rank(candidate: Row) -> tuple[object, ...]:
        # Watching for a source gap costs a scan of the log.
        return (candidate["times_canary"], candidate["intentos"], candidate["layer"] != "ingestion", candidate["id"])

    best: dict[str, Row] = {}
    for candidate in candidates:
        home = layout.home(candidate["rfc"]) if layout else ""
        best[home] = min(best.get(home, candidate), candidate, key=rank)
    # An index whose every gap has had its turn would block the others for ever, if those gaps are bad.
    untried = [canary for canary in best.values() if not canary["times_canary"]]
    return untried or sorted(best.values(), key=rank)[:1]


def await_arrival(systems: Systems, layout: Layout | None, canaries: Sequence[Row], patience: timedelta) -> None:
    started = time.monotonic()
    waiting, pause = list(canaries), 0.5
    while waiting := _not_arrived(systems, layout, waiting):
        left = patience.total_seconds() - (time.monotonic() - started)
        if left <= 0:
            names = ", ".join(f"{canary['id']} of {canary['rfc']}" for canary in waiting)
            raise ConsistenciaError(
                f"{len(waiting)} of {len(canaries)} canaries did not arrive where they belong"
                f" in {patience.total_seconds():g} s ({names}): is the pipeline running?"
                " Nothing else was sent, and no attempt was spent."
            )
        systems.progress("Waiting for the canaries", len(canaries) - len(waiting), len(canaries))
        time.sleep(min(pause, left))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def documents_by_uuid(systems: Systems, layout: Layout, candidates: Sequence[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for batch in find(systems.elk, layout, [candidate["uuid_original"] for candidate in candidates]):
        for document in batch.to_pylist():
            found[document["uuid"]].append(document)
    return found


def is_in_place(candidate: Row, documents: Sequence[Row], layout: Layout) -> bool:
    """Whether its RFC's own index has it, and as new as the log if it was out of date."""
    home = layout.names.get(layout.home(candidate["rfc"]), ())
    if not any(document["index_name"] in home for document in documents):
        return False
    versions = [document["updatedat"] for document in documents if document["rfc"] == candidate["rfc"]]
    wanted = candidate["updatedat"] and candidate["updatedat"].replace(microsecond=0)
    return not wanted or any(version and version >= wanted for version in versions)


def _not_arrived(systems: Systems, layout: Layout | None, canaries: list[Row]) -> list[Row]:
    ids = [canary["id"] for canary in canaries if canary["layer"] == "source"]
    logged = {row["id"] for row in Work(systems).given(ids=ids).rows("repair/logged_ids.sql")} if ids else set()
    found = documents_by_uuid(systems, layout, canaries) if layout else {}
    waiting = []
    for canary in canaries:
        documents = found.get(canary["uuid"], [])
        in_place = layout is None or is_in_place(canary, documents, layout)
        in_log = canary["layer"] != "source" or canary["id"] in logged
        astray = [document["index_name"] for document in documents if document["rfc"] == canary["rfc"]]
        # Only an ingestion gap is known to have had no document before.
        if layout and astray and not in_place and canary["gap_id"] and canary["layer"] == "ingestion":
            raise ConsistenciaError(
                f"The canary {canary['uuid']} arrived in {astray[0]}, not in {layout.home(canary['rfc'])}."
                " Restart the pipeline from a freshly published template. Nothing else was sent."
            )
        if not (in_place and in_log):
            waiting.append(canary)
    return waiting
