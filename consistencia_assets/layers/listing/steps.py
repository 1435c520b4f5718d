"""The steps that source and items share."""

from collections.abc import Iterable, Mapping, Sequence

from consistencia_assets.connectors.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.layers.listing.schemas import RFCS, SWEPT, SYNTAGE_SNAPSHOT, WHOLE_LISTINGS
from consistencia_assets.store.work import Work

# More would take too many requests to confirm, and points to a wrong listing rather than to deletions.
MOST_SURPLUS_CANDIDATES = 1000


def warehouse_counts(work: Work) -> dict[str, int]:
    return {row["rfc"]: row["ids"] for row in work.rows("layers/listing/warehouse_counts.sql")}


def store_rfcs(work: Work, rfcs: Iterable[str], counts: Mapping[str, int], paths: Mapping[str, list[str]]) -> int:
    rows = [{"rfc": rfc, "bq_count": counts.get(rfc, 0), "paths": " ".join(paths.get(rfc, ()))} for rfc in rfcs]
    return work.load_rows(RFCS, rows)


def rfcs_to_sweep(work: Work) -> list[Row]:
    """Largest first, so that no long listing is left to run alone at the end."""
    return sorted(work.read("rfcs"), key=lambda row: (-row["bq_count"], row["rfc"]))


def store_sweep(work: Work, sweep: Sweep, taxpayers: Sequence[Taxpayer]) -> int:
    # `swept` goes first and comes back last, so a snapshot that has it is whole.
    work.drop(SWEPT.name)
    rows = work.load(SYNTAGE_SNAPSHOT, sweep.pages(taxpayers, work.systems.progress))
    whole = [number for taxpayer in taxpayers if not taxpayer.error for number in taxpayer.whole_listings]
    work.load_rows(WHOLE_LISTINGS, [{"listing": number} for number in whole])
    work.load_rows(SWEPT, list(map(_state, taxpayers)))
    return rows


def conclude(work: Work) -> None:
    """From `differences`, `arrived` and `syntage_answers`, the findings."""
    limited = work.given(most_surplus=MOST_SURPLUS_CANDIDATES)
    limited.build_all("layers/listing", "states", "missing", "anomalies", "detail", "looks")


def count_not_compared(work: Work, summary: Row, detail: list[Row]) -> Row:
    return {"rfcs_no_comparables": sum(row["estado"] != "ok" for row in detail)}


def _state(taxpayer: Taxpayer) -> Row:
    return {
        "rfc": taxpayer.rfc,
        "estado": "error" if taxpayer.error else "ok" if taxpayer.known else "no_encontrado",
        "metodo": "conteo" if taxpayer.only_counted else "ids",
        "error": taxpayer.error,
    }
