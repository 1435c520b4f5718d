"""Sends messages by a route, and records in the ledgers those that were accepted.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A route is the way by
which they reach it. Each message has a mark, which is unique to it, and which starts with the tag that labels its pass.
A candidate is a record to ask for again. It is usually an open gap, but a person may also name a record that has none.
"""

import string
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.core.errors import MessageRefused, SystemFault
from consistencia_assets.core.times import local_date
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.route import Publish, Route
from consistencia_assets.warehouse.interface import Row, Schema
from consistencia_assets.warehouse.work import WorkArea

# A message's mark must fit in 50 characters, and consists of the tag, a colon and a random identifier of 36.
LONGEST_TAG = 50 - 1 - 36
# The end of the default tag for the first attempt, the second, and so on. Any further attempts share the last.
_ATTEMPT_LETTERS = ("", *string.ascii_lowercase[1:])


@dataclass(frozen=True)
class Sent:
    """What became of one batch of messages."""

    # The candidates whose messages were accepted, and for each of them a row for the ledger of attempts or canaries.
    accepted: list[Candidate]
    ledger_rows: list[Row]
    # The first failure that is not the refusal of one message, or None if there is none.
    failure: SystemFault | None
    # For each message that was refused for what it says: its candidate, its row for the ledger of attempts, and why.
    refused: list[tuple[Candidate, Row, SystemFault]]


@dataclass(frozen=True)
class Sender:
    """Sends the messages of one pass by one route."""

    systems: Systems
    route: Route
    publish: Publish
    pass_id: str
    # None gives each message its default tag.
    tag: str | None
    automatic: bool

    def send(self, candidates: Sequence[Candidate]) -> Sent:
        """Sends a message for each candidate. A failure is returned and not raised, so that the rest get recorded."""
        settings = self.systems.settings
        marked = [(candidate, new_mark(candidate, self.tag, settings.timezone)) for candidate in candidates]
        messages = self.route.messages(self.systems, marked) if marked else []
        marked = [pair for pair, message in zip(marked, messages, strict=True) if message is not None]
        failures = self.publish([message for message in messages if message is not None])
        of_the_pass = {"run_id": self.pass_id, "sent_at": settings.now(), "automatico": self.automatic}
        accepted, ledger_rows, others = [], [], []
        refused: list[tuple[Candidate, Row, SystemFault]] = []
        for (candidate, mark), failure in zip(marked, failures, strict=True):
            row = _ledger_columns(candidate, mark) | of_the_pass
            if isinstance(failure, MessageRefused):
                refused.append((candidate, row, failure))
            elif failure:
                others.append(failure)
            else:
                accepted.append(candidate)
                ledger_rows.append(row)
        return Sent(accepted, ledger_rows, next(iter(others), None), refused)


def new_mark(candidate: Candidate, tag: str | None, timezone: str) -> str:
    """A text that is unique to one message, and that starts with the tag or else with the candidate's default tag."""
    return f"{tag or _default_tag(candidate, timezone)}:{uuid.uuid4()}"


def record(systems: Systems, work: WorkArea, ledger: Schema, rows: list[Row]) -> None:
    """Appends rows to the ledger of attempts or to that of canaries."""
    if rows:
        sent = work.load_rows(Schema("sent", ledger.columns), rows)
        systems.warehouse.append(str(uuid.uuid4()), [systems.report_dataset.insert(ledger, sent)])


def _default_tag(candidate: Candidate, timezone: str) -> str:
    """A tag such as rp0727, or rp0727b for a second attempt.

    It has the day on which the gap was found and not today's date, so that a pass resumed after midnight keeps its tag.
    """
    letter = _ATTEMPT_LETTERS[min(candidate.attempts, len(_ATTEMPT_LETTERS) - 1)]
    return f"rp{local_date(candidate.found_at, timezone):%m%d}{letter}"


def _ledger_columns(candidate: Candidate, mark: str) -> Row:
    """The columns of an attempt or a canary that come from one message. The ledgers call its mark `webhook_uuid`."""
    return {
        "gap_id": candidate.gap_id,
        "layer": candidate.layer,
        "rfc": candidate.group_name,
        "uuid": candidate.uuid,
        "id": candidate.id,
        "webhook_uuid": mark,
        "tag": mark.partition(":")[0],
    }
