"""What a reprocess would send. Planning writes nothing to the report."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.times import EPOCH, MEXICO_CITY, local_date
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.invoices.ingestion.layer import INGESTION
from consistencia_assets.invoices.keys import invoice_spellings
from consistencia_assets.invoices.repair.messages import LONGEST_TAG, message
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.store.work import WorkArea
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Parameter, Row, Schema
from consistencia_assets.warehouse.published import published

_PIPELINE_PER_SECOND = 43

CHOSEN_OTHERS = Schema(
    "chosen_others",
    (
        *(c.GAP_ID, c.LAYER, c.RFC, c.UUID, c.ID, c.UUID_ORIGINAL, c.ID_ORIGINAL),
        *(Column("found_at", "TIMESTAMP"), Column("intentos", "INT64"), c.UPDATEDAT, Column("left_out", "STRING")),
        *(Column("tipo", "STRING"), Column("logged_rows", "INT64")),
    ),
)
_LEFT_OUT = {
    "on_their_way": "were sent less than a settle buffer ago (a new --tag sends them again)",
    "written_earlier": "were written before --load-dts-desde",
    "acknowledged": "are acknowledged (ack --undo takes that back)",
    "mended": "were gaps, and have just been found mended",
    "over_the_limit": "are over --limit",
    "without_id": "have no Syntage id in the log (reindex needs none)",
}


@dataclass(frozen=True)
class Choice:
    """Which gaps to send."""

    layer: Layer | None = None
    rfcs: tuple[str, ...] = ()
    limit: int | None = None
    tag: str | None = None
    written_since: datetime | None = None
    anomalies: bool = False
    # As the sensor chooses: only persistent gaps that have attempts left.
    automatic: bool = False
    # Ids or uuids as they were typed. They are sent whether or not they are gaps.
    ids: tuple[str, ...] = ()
    in_use: Sequence[Layer] = LAYERS

    def __post_init__(self) -> None:
        if self.layer and self.layer.no_repair_because:
            raise BadRequest(f"Gaps of {self.layer.name} cannot be reprocessed: {self.layer.no_repair_because}.")
        if self.anomalies and INGESTION.name not in (layer.name for layer in self.layers):
            raise BadRequest("--anomalies is for the documents of the ingestion layer.")
        if self.tag is not None and not re.fullmatch(rf"[\w.-]{{1,{LONGEST_TAG}}}", self.tag, re.ASCII):
            raise BadRequest(
                f"--tag is at most {LONGEST_TAG} letters, digits, dots, dashes or underscores,"
                f" so that `webhook_uuid` fits in 50 characters. {self.tag!r} is too long, or has others."
            )
        if self.ids and (self.anomalies or self.automatic):
            raise BadRequest("--id names all that is sent, so it goes with neither --anomalies nor `automatic`.")
        if not all(map(invoice_spellings, self.ids)):
            raise BadRequest("--id was given, but it is blank.")
        if self.limit is not None and self.limit < 1:
            raise BadRequest("--limit must be 1 or more, such as 500.")

    @property
    def layers(self) -> list[Layer]:
        return [self.layer] if self.layer else [layer for layer in self.in_use if not layer.no_repair_because]

    def on(self, work: WorkArea) -> WorkArea:
        systems = work.systems
        now = systems.settings.now()
        parameters: dict[str, Parameter] = {
            "settle_seconds": round(systems.settings.settle_buffer_hours * 3600),
            "now": now,
            "start_of_day": datetime.combine(local_date(now), time(), MEXICO_CITY),
            "all_groups": not self.rfcs,
            "groups": self.rfcs,
            "most": min(self.limit or 2**62, 2**62),
            "tag": self.tag or "",
            "written_since": self.written_since or EPOCH,
            "automatic": self.automatic,
            "all_ids": not self.ids,
            "ids": sorted({spelt for typed in self.ids for spelt in invoice_spellings(typed)}),
        }
        return gaps_of(systems, self.layers).on(work).given(**parameters)


@dataclass(frozen=True)
class Plan:
    # layer, rfc and messages, the most first.
    by_rfc: list[Row]
    left_out: Counter[str]
    sample: Row | None

    @property
    def messages(self) -> int:
        return sum(row["messages"] for row in self.by_rfc)

    @property
    def pipeline_time(self) -> timedelta:
        return timedelta(seconds=-(-self.messages // _PIPELINE_PER_SECOND))

    def lines(self) -> Iterator[str]:
        rfcs = len({row["rfc"] for row in self.by_rfc})
        if self.messages:
            yield f"{self.messages:,} message(s) for {rfcs:,} RFC(s): about {self.pipeline_time} of the pipeline."
        else:
            yield "There is nothing to send."
        for reason, count in self.left_out.items():
            yield f"Left out: {count:,} that {_LEFT_OUT[reason]}."


def make_plan(work: WorkArea, choice: Choice, were_gaps: Sequence[str] = ()) -> Plan:
    """Also leaves the plan in the work table `planned`. Of the ids that `were_gaps`, only those still so are sent."""
    systems = work.systems
    work = choice.on(work)
    if choice.anomalies and (run := INGESTION.latest_run(systems, current=True)):
        anomalies = published(systems, INGESTION.report, "anomalies", run)
        work.naming(published_anomalies=anomalies, logged=LOG.rows(systems)).given(published_at=run["run_at"]).build(
            "invoices/repair/chosen_anomalies.sql", CHOSEN_OTHERS.name
        )
    elif choice.ids:
        layer = choice.layers[-1].name
        work.naming(logged=LOG.rows(systems)).given(layer=layer, were_gaps=were_gaps).build(
            "invoices/repair/chosen_by_id.sql", CHOSEN_OTHERS.name
        )
    else:
        work.load(CHOSEN_OTHERS, [])
    work.build("invoices/repair/planned.sql")
    if choice.ids:
        _require_found(work, choice)
    by_rfc, left_out = [], Counter[str]()
    for row in work.rows("invoices/repair/plan_counts.sql"):
        if reason := row.pop("left_out"):
            left_out[reason] += row["messages"]
        else:
            by_rfc.append(row)
    first = next((row for row in work.read("planned") if not row["left_out"]), None)
    return Plan(by_rfc, left_out, first and message(systems.settings, first, choice.tag))


def named_gaps(work: WorkArea, choice: Choice) -> list[Row]:
    return choice.on(work).rows("invoices/repair/chosen_gaps.sql") if choice.ids else []


def _require_found(work: WorkArea, choice: Choice) -> None:
    found = {row[name] for row in work.read("planned") for name in ("id", "uuid")}
    if unknown := [typed for typed in choice.ids if not invoice_spellings(typed) & found]:
        among = " under those RFCs" * bool(choice.rfcs)
        raise BadRequest(
            f"Neither the log nor an open gap has {', '.join(unknown[:5])}{among}, and a message needs its RFC."
            " `consistencia where` looks for it, and a backfill of source makes a gap of one that never arrived."
        )
