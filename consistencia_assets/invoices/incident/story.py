"""The figures of an incident, in no language yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import pandas as pd

from consistencia_assets.invoices.incident.coverage import Coverage, coverage_of, is_by_date_of_issue
from consistencia_assets.invoices.incident.detection import with_detection
from consistencia_assets.invoices.incident.investigate import Investigation, written
from consistencia_assets.invoices.incident.money import Money, money_of, with_logged_uuids
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.warehouse.interface import Row

ENDINGS = ("repaired", "gone from the source", "expired unrepaired", "acknowledged", "still open")


@dataclass(frozen=True)
class Story:
    since: datetime | None
    as_of: datetime
    # The clients that it is limited to. Empty: all.
    rfcs: Sequence[str]
    # How many gaps, invoices and clients there are, and how many gaps have each of the ENDINGS.
    counts: dict[str, int]
    # Those that are known.
    moments: dict[str, datetime]
    durations: dict[str, timedelta]
    # For each layer and `tipo`: its gaps, their ENDINGS, and its invoices if the layer compares invoices.
    by_layer: list[Row]
    money: Money
    by_hour: dict[datetime, int]
    # How many gaps were open after each minute in which that changed.
    backlog: dict[datetime, int]
    by_client: list[Row]
    coverage: list[Coverage]
    # How many gaps were written in the period and found after `as_of`. No other figure counts them.
    found_later: int


def tell(systems: Systems, layers: Sequence[Layer], found: Investigation) -> Story:
    runs = History.of(systems, [layer.publisher for layer in layers]).until(found.as_of)
    gaps = with_logged_uuids(systems, found.gaps)
    gaps = gaps.assign(
        written=written(found.gaps),
        # A row that the model has twice has no uuid if the log lacks it.
        invoice=gaps["uuid"].fillna(gaps["id"]),
        is_open=found.gaps["closed_at"].isna() & (found.gaps["estado"] != "aceptado"),
        is_acknowledged=found.gaps["estado"] == "aceptado",
        is_repaired=(found.gaps["evidencia"] == "encontrado").fillna(False),
    )
    gaps = with_detection(systems, layers, runs, gaps)
    invoice_layers = [layer.name for layer in layers if is_by_date_of_issue(layer)]
    of_clients = gaps[gaps["layer"].isin([layer.name for layer in layers if layer.groups_are])]
    of_invoices = gaps[gaps["layer"].isin(invoice_layers)]
    sizes = {"invoices": of_invoices["invoice"].nunique(), "clients": of_clients["rfc"].nunique()}
    counts = {"gaps": ("layer", "size"), "acknowledged": ("is_acknowledged", "sum"), "still open": ("is_open", "sum")}
    by_client = of_clients.groupby("rfc").agg(**counts).reset_index()
    # Losses that began before `since` show that the incident did, so what was written from then on needs a check too.
    first_loss = of_invoices["written"][of_invoices["tipo"] == "faltante"].min()
    start = min(_known({"since": found.since, "first loss": first_loss}).values(), default=None)
    return Story(
        since=found.since,
        as_of=found.as_of,
        rfcs=found.rfcs,
        counts={"gaps": len(gaps), **(sizes if len(of_clients) else {}), **_endings(gaps)},
        moments=_moments(gaps),
        durations=_durations(gaps),
        by_layer=[
            {"layer": layer, "tipo": kind, "gaps": len(some), **_endings(some)}
            | {"invoices": some["invoice"].nunique() if layer in invoice_layers else None}
            for (layer, kind), some in gaps.groupby(["layer", "tipo"])
        ],
        money=money_of(systems, of_invoices),
        by_hour=_by_time(gaps["written"].dropna().dt.floor("h").value_counts()),
        backlog=_backlog(gaps),
        by_client=by_client.sort_values("gaps", ascending=False, kind="stable").to_dict("records"),
        coverage=[coverage_of(systems, layer, runs, found.rfcs, start, found.as_of) for layer in layers],
        found_later=found.found_later,
    )


def _moments(gaps: pd.DataFrame) -> dict[str, datetime]:
    moments = {
        "first loss, as written": gaps["written"].min(),
        "last loss, as written": gaps["written"].max(),
        "first failed check": gaps["failed"].min(),
        "first alert of a failed check": gaps["alerted"].min(),
        "first detected": gaps["detected"].min(),
        "first gap identified": gaps["first_seen"].min() if gaps["alerted"].notna().any() else None,
        "last repair confirmed": gaps["closed_at"][gaps["is_repaired"]].max(),
    }
    return _known(moments)


def _known(moments: dict[str, datetime | None]) -> dict[str, datetime]:
    return {name: pd.Timestamp(moment).to_pydatetime() for name, moment in moments.items() if pd.notna(moment)}


def _durations(gaps: pd.DataFrame) -> dict[str, timedelta]:
    # What was lost after an outage had been alerted was known from the moment it was written.
    known = gaps["detected"].mask((gaps["written"] > gaps["detected"]) & gaps["alerted"].notna(), gaps["written"])
    to_detect, to_repair = known - gaps["written"], (gaps["closed_at"] - known)[gaps["is_repaired"]]
    spans: dict[str, pd.Timedelta] = {}
    for name, times in (("time to detect", to_detect), ("time to repair", to_repair)):
        if times.notna().any():
            spans |= {f"{name}, median": times.median(), f"{name}, longest": times.max()}
    return {name: max(span.to_pytimedelta(), timedelta(0)) for name, span in spans.items()}


def _endings(gaps: pd.DataFrame) -> dict[str, int]:
    ended = (
        gaps["is_repaired"],
        gaps["evidencia"] == "eliminado",
        gaps["evidencia"] == "vencido",
        gaps["is_acknowledged"],
        gaps["is_open"],
    )
    return {name: int(which.sum()) for name, which in zip(ENDINGS, ended, strict=True)}


def _backlog(gaps: pd.DataFrame) -> dict[datetime, int]:
    opened, closed = (gaps[name].dropna().dt.floor("min").value_counts() for name in ("first_seen", "closed_at"))
    return _by_time(opened.sub(closed, fill_value=0).sort_index().cumsum())


def _by_time(sizes: pd.Series) -> dict[datetime, int]:
    return {at.to_pydatetime(): int(size) for at, size in sizes.sort_index().items()}
