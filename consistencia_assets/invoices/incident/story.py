"""Works out the figures of an incident from its gaps.

An *incident* is the gaps that an `Investigation` found for some period, layers and clients. The figures are in no
language yet. Their English keys, such as "first detected", are labels that wording.yaml translates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd

from consistencia_assets.core.window import Window
from consistencia_assets.invoices.incident.coverage import Coverage, Scope, comparison_coverage, invoice_coverage
from consistencia_assets.invoices.incident.detection import with_detection
from consistencia_assets.invoices.incident.money import Money, money_of, with_logged_uuids
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.tracking.investigation.figures import count_by_hour, written_at
from consistencia_assets.tracking.investigation.investigation import Investigation
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.layers.quarantined_files import files_in_quarantine
from consistencia_assets.tracking.layers.summaries import rows_without_a_key
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql_file

# What can have become of a gap. Each gap has exactly one of these endings.
ENDINGS = ("repaired", "gone from the source", "expired unrepaired", "acknowledged", "still open")


@dataclass(frozen=True)
class Story:
    """All that a report says about an incident."""

    # The period. Without a start, the report is of the gaps that are open at its end.
    since: datetime | None
    as_of: datetime
    # The clients that the report is limited to. No RFCs means every client.
    rfcs: Sequence[str]
    # The layers that the report is about, by name. `comparisons` has the feeds too.
    invoice_layers: Mapping[str, InvoiceLayer]
    comparisons: Mapping[str, DeclaredLayer]
    # How many gaps, invoices and clients there are, and how many gaps have each of the ENDINGS.
    counts: dict[str, int]
    # The incident's milestones, such as "first detected", and its times to detect and to repair. Those that are not
    # known are left out.
    moments: dict[str, datetime]
    durations: dict[str, timedelta]
    # A row for each layer and kind of gap (`tipo`), with its gaps and their ENDINGS. `invoices` counts its invoices,
    # and is None in a layer that compares something else.
    by_layer: list[Row]
    money: Money
    # How many gaps, missing or with a wrong value, had their record written in each hour. Duplicates are left out.
    by_hour: dict[datetime, int]
    # How many gaps were open after each minute in which that number changed.
    backlog: dict[datetime, int]
    # A row for each client, with rfc, gaps, acknowledged and `still open`. The most gaps come first.
    by_client: list[Row]
    # For each layer, how much of the period its complete runs checked. This is not the coverage of a single run.
    coverage: list[Coverage]
    # How many gaps are of records that were written in the period, but were found after `as_of`. No other figure counts
    # them.
    found_later: int
    # A row with feed, kind and keys for what the feeds' proofs repaired in the period. A key that the proof which found
    # it repaired never became a gap.
    mended: Sequence[Row]
    # By mail feed, how many rows or whole files had arrived by `as_of`, and are now in its quarantine unacknowledged.
    quarantined: Mapping[str, int]
    # By layer, how many rows with no key its latest run up to `as_of` found.
    rows_without_a_key: Mapping[str, int]


def story_of(
    found: Investigation,
    invoice_layers: Sequence[InvoiceLayer],
    comparisons: Sequence[DeclaredLayer],
    mended: Sequence[Row] = (),
) -> Story:
    """The figures of the investigated gaps. The `invoice_layers` and `comparisons` are the investigated layers.

    `mended` is passed on as `Story.mended`.
    """
    systems, question = found.systems, found.question
    layers: list[Layer] = [*invoice_layers, *comparisons]
    runs = History.of(systems, [layer.publisher for layer in layers]).until(found.as_of)
    gaps = _with_report_columns(found, layers, runs)
    # Every invoice layer has clients, but only those with a window compare invoices. The other compares line items.
    comparing_invoices = [layer.name for layer in invoice_layers if layer.report.windowed]
    of_clients = gaps[gaps["layer"].isin([layer.name for layer in invoice_layers])]
    of_invoices = gaps[gaps["layer"].isin(comparing_invoices)]
    counts = {"gaps": len(gaps)}
    if len(of_clients):
        counts |= {"invoices": of_invoices["invoice"].nunique(), "clients": of_clients["rfc"].nunique()}

    # A loss from before `since` shows that the incident began earlier, so the coverage is worked out from that loss on.
    first_loss = of_invoices["written"][of_invoices["tipo"] == "faltante"].min()
    start = min(_drop_unknown({"since": question.since, "first loss": first_loss}).values(), default=None)
    scope = Scope(question.groups, start, found.as_of)
    return Story(
        since=question.since,
        as_of=found.as_of,
        rfcs=question.groups,
        invoice_layers={layer.name: layer for layer in invoice_layers},
        comparisons={layer.name: layer for layer in comparisons},
        counts=counts | _count_endings(gaps),
        moments=_moments(gaps),
        durations=_durations(gaps),
        by_layer=_count_by_layer(gaps, comparing_invoices),
        money=money_of(systems, of_invoices),
        by_hour=count_by_hour(gaps["written"], systems.settings.timezone),
        backlog=_backlog(gaps),
        by_client=_count_by_client(of_clients),
        coverage=[
            *(invoice_coverage(systems, layer, runs, scope) for layer in invoice_layers),
            *(comparison_coverage(layer, runs, scope) for layer in comparisons),
        ],
        found_later=_count_found_later(found, layers),
        mended=mended,
        quarantined=_count_quarantined(found, layers),
        rows_without_a_key=rows_without_a_key(systems.report_dataset, layers, runs),
    )


def _count_quarantined(found: Investigation, layers: Sequence[Layer]) -> dict[str, int]:
    """The figures of `Story.quarantined`. A mail with no date counts in any period."""

    def came_later(file: Row) -> bool:
        return bool(found.is_of_the_past and file["received_at"] and file["received_at"] > found.as_of)

    return {
        feed: records
        for feed, files in files_in_quarantine(found.systems, layers).items()
        if (records := sum(file["records"] for file in files if not came_later(file)))
    }


def _with_report_columns(found: Investigation, layers: Sequence[Layer], runs: Sequence[RunRecord]) -> pd.DataFrame:
    """The investigated gaps, with the further columns that the functions below read.

    `written` is when the record reached the log or, if it never did, when Syntage created it. `detected` is when people
    could first know of the gap. If our runs were failing at `written` because a system was down, `failed` is the time
    of the first such run, and `alerted` that of its alert.
    """
    gaps = with_logged_uuids(found.systems, found.gaps)
    gaps = gaps.assign(
        written=written_at(gaps),
        # This tells one invoice from another. The model has no uuid, so the gap of a duplicate gets one from the log.
        # If the log lacks that invoice, its id is used.
        invoice=gaps["uuid"].fillna(gaps["id"]),
        is_open=gaps["closed_at"].isna() & (gaps["estado"] != "aceptado"),
        is_acknowledged=gaps["estado"] == "aceptado",
        is_repaired=(gaps["evidencia"] == "encontrado").fillna(False),
    )
    return with_detection(found.systems, layers, runs, gaps)


def _count_endings(gaps: pd.DataFrame) -> dict[str, int]:
    """How many of the gaps have each of the ENDINGS. `evidencia` is what the lookup that closed a gap showed."""
    has_ending = (
        gaps["is_repaired"],
        gaps["evidencia"] == "eliminado",
        gaps["evidencia"] == "vencido",
        gaps["is_acknowledged"],
        gaps["is_open"],
    )
    return {ending: int(mask.sum()) for ending, mask in zip(ENDINGS, has_ending, strict=True)}


def _count_by_layer(gaps: pd.DataFrame, comparing_invoices: Sequence[str]) -> list[Row]:
    rows = []
    for (layer, kind), own in gaps.groupby(["layer", "tipo"]):
        invoices = own["invoice"].nunique() if layer in comparing_invoices else None
        rows.append({"layer": layer, "tipo": kind, "gaps": len(own), **_count_endings(own), "invoices": invoices})
    return rows


def _count_by_client(gaps: pd.DataFrame) -> list[Row]:
    counts = {"gaps": ("layer", "size"), "acknowledged": ("is_acknowledged", "sum"), "still open": ("is_open", "sum")}
    by_client = gaps.groupby("rfc").agg(**counts).reset_index()
    return list(by_client.sort_values("gaps", ascending=False, kind="stable").to_dict("records"))


def _count_found_later(found: Investigation, layers: Sequence[Layer]) -> int:
    """How many gaps were first seen after the period had ended, although their records were written in it.

    This reads the ledgers as they are today. It is 0 for a period that has no start, or that runs up to the present.
    """
    if not (found.question.since and found.is_of_the_past):
        return 0
    states = gaps_of(found.systems, layers).own_states(found.question.groups, closed_too=True)
    period = Window(found.question.since, found.as_of)
    return found.work.count(sql_file("invoices/incident/found_later.sql", states=states, period=period))


def _moments(gaps: pd.DataFrame) -> dict[str, datetime]:
    """The incident's milestones that are known, by their labels.

    A "loss" here is a write that the copy missed, which leaves a record missing or with a wrong value. "As written"
    dates it by the column `written`. A "failed check" is a run that failed.
    """
    moments = {
        "first loss, as written": gaps["written"].min(),
        "last loss, as written": gaps["written"].max(),
        "first failed check": gaps["failed"].min(),
        "first alert of a failed check": gaps["alerted"].min(),
        "first detected": gaps["detected"].min(),
        # Without the alert of an outage, this would only repeat "first detected".
        "first gap identified": gaps["first_seen"].min() if gaps["alerted"].notna().any() else None,
        "last repair confirmed": gaps["closed_at"][gaps["is_repaired"]].max(),
    }
    return _drop_unknown(moments)


def _drop_unknown(moments: dict[str, datetime | None]) -> dict[str, datetime]:
    """The moments that are neither None nor pandas' NaT, as plain datetimes."""
    return {name: pd.Timestamp(moment).to_pydatetime() for name, moment in moments.items() if pd.notna(moment)}


def _durations(gaps: pd.DataFrame) -> dict[str, timedelta]:
    """The median and the longest time from a loss to its detection, and from its detection to its repair."""
    # What was lost after an outage had been alerted was known from the moment it was written.
    lost_after_the_alert = gaps["alerted"].notna() & (gaps["written"] > gaps["detected"])
    known_at = gaps["detected"].mask(lost_after_the_alert, gaps["written"])
    to_detect, to_repair = known_at - gaps["written"], (gaps["closed_at"] - known_at)[gaps["is_repaired"]]
    spans: dict[str, pd.Timedelta] = {}
    for name, times in (("time to detect", to_detect), ("time to repair", to_repair)):
        if times.notna().any():
            spans |= {f"{name}, median": times.median(), f"{name}, longest": times.max()}
    return {name: max(span.to_pytimedelta(), timedelta(0)) for name, span in spans.items()}


def _backlog(gaps: pd.DataFrame) -> dict[datetime, int]:
    """How many gaps were open after each minute in which that number changed."""
    opened, closed = (gaps[name].dropna().dt.floor("min").value_counts() for name in ("first_seen", "closed_at"))
    return _as_dict(opened.sub(closed, fill_value=0).sort_index().cumsum())


def _as_dict(counts_by_time: pd.Series) -> dict[datetime, int]:
    """The counts as plain Python values, the earliest time first."""
    return {moment.to_pydatetime(): int(count) for moment, count in counts_by_time.sort_index().items()}
