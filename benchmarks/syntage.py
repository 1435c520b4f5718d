"""The source and items layers at the users' size, against the simulated API over loopback HTTP."""

import math
import time
from bisect import bisect_left
from datetime import timedelta

import pyarrow as pa

from benchmarks import world
from benchmarks.measuring import CONSISTENCIA, measure, show
from consistencia_assets.demo.syntage import KEY, Invoice, SimulatedSyntage
from consistencia_assets_tests.support.servers import over_http, serve

RFCS, INVOICES, LARGEST, LINE_ITEMS = 1_439, 3_000_000, 700_000, 2_000_000
LATENCY, LIMIT = 0.5, 10
FIRST = world.NOW - timedelta(days=89)


def records(rfc, count):
    step = timedelta(days=87) / count
    moments = (FIRST + timedelta(seconds=(number * step).total_seconds() // 1) for number in range(count))
    return [
        Invoice(
            f"{rfc.lower()}-0000-0000-{n:012}", f"{n:012}-0000-0000-{rfc}", rfc, at, at, at, "VIGENTE", n / 4, "MXN"
        )
        for n, at in enumerate(moments)
    ]


def store(folder, table, stored):
    columns = pa.table(dict(zip(Invoice._fields, zip(*stored, strict=True), strict=True)))
    with world.connect(folder / "sweep.duckdb") as db:
        db.register("given", columns).execute(f"""
            CREATE SCHEMA IF NOT EXISTS syntage;
            CREATE TABLE syntage.{table} AS
            SELECT * REPLACE (total::DECIMAL(38, 9) AS total), createdat AS load_dts FROM given
        """)


def run(folder, answer, rate_limit, prefix, *arguments):
    """The measurement, and the ids that the run names as missing and as surplus."""
    with serve(over_http(answer)) as url:
        settings = {
            "CONSISTENCIA_HOME": folder / "syntage-home",
            "DUCKDB_PATH": folder / "sweep.duckdb",
            "CONSISTENCIA_NOW": world.NOW.isoformat(),
            "SYNTAGE_URL": url,
            "SYNTAGE_API_KEY": KEY,
            "SYNTAGE_RATE_LIMIT": rate_limit,
        }
        measured = measure([*CONSISTENCIA, "run", *arguments], settings, exits=1)
    with world.connect(folder / "sweep.duckdb") as db:
        found = [db.sql(f"SELECT id FROM report.{prefix}_{part}").fetchall() for part in ("missing", "anomalies")]
    return measured, *({one for (one,) in ids} for ids in found)


def source(folder, scale):
    rfcs, largest, others = max(int(RFCS * scale), 20), int(LARGEST * scale), int((INVOICES - LARGEST) * scale)
    weights = [1 / rank for rank in range(2, rfcs + 1)]
    sizes = [int(others * weight / sum(weights)) for weight in weights]
    sizes = [largest, sizes[0] + others - sum(sizes), *sizes[1:]]
    api, by_rfc = SimulatedSyntage(), [records(f"BEN{number:06}AB1", size) for number, size in enumerate(sizes)]
    for invoices in by_rfc:
        api.invoices[api.entity(invoices[0].rfc)] = invoices
        api.by_id |= {one.id: one for one in invoices}
    gaps = {one.id for one in by_rfc[0][:: largest // 40][:40]}
    gaps |= {by_rfc[number][5].id for number in (1, rfcs // 4, rfcs // 2, rfcs - 1)}
    # The first is of an RFC with one gap, whose counts therefore agree.
    surplus = [by_rfc[number][0]._replace(id=f"surplus-{number}") for number in (rfcs // 2, rfcs // 3)]
    store(folder, "invoices", [*surplus, *(one for invoices in by_rfc for one in invoices if one.id not in gaps)])
    asked_at, for_changes = [], []

    def slowly(request):
        asked_at.append(time.monotonic())
        for_changes.append("updatedAt[after]" in request.url.params)
        time.sleep(LATENCY)
        return api.answer(request)

    measured, missing, extra = run(folder, slowly, LIMIT, "invoices_source_consistency", "source")
    assert (missing, len(gaps), extra) == (gaps, 44, {one.id for one in surplus})
    asked_at.sort()
    busiest = max(bisect_left(asked_at, moment + 1) - number for number, moment in enumerate(asked_at))
    fewest = sum(math.ceil(size / 1000) for size in (rfcs, *sizes)) + len(surplus)
    rate = len(asked_at) / (asked_at[-1] - asked_at[0])
    requests = f"{len(asked_at):,} requests, {len(asked_at) / fewest:.2f} times the fewest for the window"
    requests += f", {sum(for_changes):,} of them for what has changed in {rfcs:,} RFCs"
    show("source", measured, remark=f"Exact. {requests}; {rate:.1f} a second, {busiest} in the busiest.")


def items(folder, scale):
    api, listed = SimulatedSyntage(), records("BEN000000AB1", int(LINE_ITEMS * scale))
    api.items[api.entity(listed[0].rfc)] = listed
    gaps = {item.id for item in listed[:: len(listed) // 20]}
    store(folder, "items", [item for item in listed if item.id not in gaps])
    measured, missing, extra = run(
        folder, api.answer, 1000, "items_source_consistency", "items", "--rfc", listed[0].rfc
    )
    assert (missing, extra) == (gaps, set())
    show("items", measured, remark=f"Exact, for {len(listed):,} of one RFC, with no latency.")
