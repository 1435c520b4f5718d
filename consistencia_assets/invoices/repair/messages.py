"""The message that makes the pipeline fetch an invoice again, and the record of having sent it."""

import string
import uuid
from collections.abc import Sequence

import orjson

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import local_date
from consistencia_assets.invoices.syntage.lookup import invoice_path
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.pubsub.topic import Topic
from consistencia_assets.warehouse.interface import Row, Schema
from consistencia_assets.warehouse.publishing import insert

# `webhook_uuid` has 50 characters, for the tag, a colon and a uuid.
LONGEST_TAG = 50 - 1 - 36


def message(settings: Settings, candidate: Row, tag: str | None) -> Row:
    return {
        "webhook_uuid": f"{tag or default_tag(candidate)}:{uuid.uuid4()}",
        "rfc": candidate["rfc"].upper(),
        "via_api": True,
        "url": settings.syntage_url + invoice_path(candidate["id_original"]),
        "id": candidate["id_original"],
    }


def default_tag(candidate: Row) -> str:
    """From the day that the gap was found, so that a pass resumed after midnight keeps its tag."""
    letters = ["", *string.ascii_lowercase[1:]]
    return f"rp{local_date(candidate['found_at']):%m%d}{letters[min(candidate['intentos'], len(letters) - 1)]}"


def send(
    work: WorkArea, topic: Topic, candidates: Sequence[Row], tag: str | None, *, automatic: bool
) -> tuple[list[Row], SystemFault | None]:
    """A ledger's row for each message that Pub/Sub took, and the first failure if there was one."""
    settings = work.systems.settings
    messages = [message(settings, candidate, tag) for candidate in candidates]
    failures = topic.publish(list(map(orjson.dumps, messages)))
    stamp = {"run_id": work.id, "sent_at": settings.now(), "automatico": automatic}
    sent = [
        {**candidate, **stamp, "webhook_uuid": body["webhook_uuid"], "tag": body["webhook_uuid"].partition(":")[0]}
        for candidate, body, failure in zip(candidates, messages, failures, strict=True)
        if not failure
    ]
    return sent, next(filter(None, failures), None)


def record(work: WorkArea, ledger: Schema, sent: list[Row]) -> None:
    if sent:
        work.load_rows(Schema("sent", ledger.columns), sent)
        work.systems.warehouse.append(str(uuid.uuid4()), [insert(work, "sent", ledger)])
