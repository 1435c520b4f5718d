"""An incident in a few small tables, which the terminal, the workbook and the page all show."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pandas as pd

from consistencia_assets.compare.layer import Layer
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.times import MEXICO_CITY, show
from consistencia_assets.invoices.incident import money
from consistencia_assets.invoices.incident.investigate import Investigation, written
from consistencia_assets.invoices.layer import InvoiceLayer


@dataclass(frozen=True)
class Story:
    title: str
    told_at: datetime
    # Each fact's name and value.
    facts: dict[str, int | str]
    by_layer: list[Row]
    money: list[Row]
    by_hour: list[Row]
    backlog: list[Row]
    by_client: list[Row]
    # What each layer with a gap checks.
    questions: dict[str, str]

    def sheets(self) -> dict[str, list[Row]]:
        summary = [{"measure": name, "value": value} for name, value in self.facts.items()]
        tables = ("by_layer", "money", "by_hour", "backlog", "by_client")
        return {"summary": summary, **{name: getattr(self, name) for name in tables}}


def tell(systems: Systems, layers: Sequence[Layer], found: Investigation, since: datetime | None) -> Story:
    gaps = found.gaps.assign(
        written=written(found.gaps),
        is_open=found.gaps["closed_at"].isna() & (found.gaps["estado"] != "aceptado"),
        is_acknowledged=found.gaps["estado"] == "aceptado",
        is_repaired=(found.gaps["evidencia"] == "encontrado").fillna(False),
    )
    of_clients = gaps[gaps["layer"].isin([one.name for one in layers if one.groups_are])]
    of_invoices = gaps[
        gaps["layer"].isin([one.name for one in layers if isinstance(one, InvoiceLayer) and one.report.windowed])
    ]
    sizes = (
        {"invoices": of_invoices["uuid"].nunique(), "clients": of_clients["rfc"].nunique()} if len(of_clients) else {}
    )
    counts = {"gaps": ("layer", "size"), "acknowledged": ("is_acknowledged", "sum"), "still_open": ("is_open", "sum")}
    by_client = of_clients.groupby("rfc").agg(**counts).reset_index()
    return Story(
        title=f"Gaps since {show(since)}" if since else "Gaps",
        told_at=systems.settings.now(),
        facts={"gaps": len(gaps), **sizes, **_times(gaps), **_endings(gaps)},
        by_layer=[
            {"layer": layer, "tipo": kind, "gaps": len(some), **_endings(some)}
            for (layer, kind), some in gaps.groupby(["layer", "tipo"])
        ],
        money=money.by_currency(systems, of_invoices),
        by_hour=[{"hour": hour, "gaps": size} for hour, size in found.by_hour_of_writing().items()],
        backlog=_backlog(gaps),
        by_client=by_client.sort_values("gaps", ascending=False, kind="stable").to_dict("records"),
        questions={one.name: one.question for one in layers if (gaps["layer"] == one.name).any()},
    )


def _times(gaps: pd.DataFrame) -> dict[str, str]:
    repaired = gaps[gaps["is_repaired"]]
    to_detect, to_repair = gaps["first_seen"] - gaps["written"], repaired["closed_at"] - repaired["first_seen"]
    moments = {
        "first loss, as written": gaps["written"].min(),
        "last loss, as written": gaps["written"].max(),
        "first detected": gaps["first_seen"].min(),
        "last repair confirmed": repaired["closed_at"].max(),
    }
    spans = {
        "time to detect, median": to_detect.median(),
        "time to detect, longest": to_detect.max(),
        "time to repair, median": to_repair.median(),
        "time to repair, longest": to_repair.max(),
    }
    return {
        **{name: show(moment) for name, moment in moments.items() if pd.notna(moment)},
        **{name: f"{max(span.total_seconds(), 0) / 3600:,.1f} h" for name, span in spans.items() if pd.notna(span)},
    }


def _endings(gaps: pd.DataFrame) -> dict[str, int]:
    ended = {
        "repaired": gaps["is_repaired"],
        "gone from the source": gaps["evidencia"] == "eliminado",
        "expired unrepaired": gaps["evidencia"] == "vencido",
        "acknowledged": gaps["is_acknowledged"],
        "still open": gaps["is_open"],
    }
    return {name: int(which.sum()) for name, which in ended.items()}


def _backlog(gaps: pd.DataFrame) -> list[Row]:
    """How many were open after each minute in which that changed."""
    opened, closed = (gaps[name].dropna().dt.floor("min").value_counts() for name in ("first_seen", "closed_at"))
    sizes = opened.sub(closed, fill_value=0).sort_index().cumsum()
    return [{"time": f"{at.astimezone(MEXICO_CITY):%F %R}", "open": int(size)} for at, size in sizes.items()]
