"""What is missing, and what its shape in time says of the cause. Reads only what runs have stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pandas as pd
import pyarrow as pa

from consistencia_assets.compare.tables.findings import SHOWN
from consistencia_assets.core.times import EPOCH, MEXICO_CITY
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.store.work import Sql, WorkArea, scratch_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.tracking.layers.last_found import last_found
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, ATTEMPTS, CLOSURES, ROUNDS, SIGHTINGS, in_report
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Row, Schema
from consistencia_assets.warehouse.published import published_rows

_PIPELINE_LOGS_LAST = timedelta(days=30)
_COUNTS = {"faltante": "faltantes", "diferente": "diferentes", "duplicado": "duplicados"}
_INVESTIGATED = Schema(
    "investigated",
    (
        *(c.LAYER, c.RFC, c.UUID, c.ID, c.ISSUEDAT, c.LOAD_DTS, c.CREATEDAT, c.DIAGNOSTICO),
        *(Column("first_seen", "TIMESTAMP"), Column("dias", "INT64"), Column("intentos", "INT64")),
        *(Column("estado", "STRING"), Column("id_en_syntage", "STRING"), c.CLAVE, c.TIPO, c.COLUMNAS),
        *(Column("closed_at", "TIMESTAMP"), Column("evidencia", "STRING")),
    ),
)

_WRONG_VALUES = Schema("wrong_values", (c.LAYER, c.RFC, c.UUID, c.ID, *SHOWN.columns[2:]))
# A comparison's gap has columns too, but is no invoice.
_WRONG_GAPS = Sql("""(
SELECT *, IF(layer = 'ingestion', CAST(TO_JSON_STRING([uuid, rfc]) AS STRING), id) AS record_key, 'different' AS kind
FROM {investigated}
WHERE columnas IS NOT NULL AND COALESCE(uuid, id) IS NOT NULL)""")


@dataclass(frozen=True)
class Investigation:
    # A row per gap. `dias_de_logs` is for how many more days the pipeline's logs may tell of it.
    gaps: pd.DataFrame
    # layer and rfc, where the latest run found nothing at all in the sink.
    empty_rfcs: list[Row]
    wrong_values: pa.Table
    # What was asked for. The gaps have the state that they had at `as_of`.
    rfcs: Sequence[str]
    since: datetime | None
    as_of: datetime
    # How many gaps were written from `since` to `as_of`, and found only after that. They are not among `gaps`.
    found_later: int = 0

    def by_rfc(self) -> list[Row]:
        """With a count for each kind of gap that there is, and the most gaps first."""
        sizes = self.gaps.groupby(["layer", "rfc", "tipo"]).size().unstack(fill_value=0)
        sizes = sizes.loc[sizes.sum(axis="columns").sort_values(ascending=False, kind="stable").index]
        kinds = [kind for kind in _COUNTS if kind in sizes]
        return list(sizes[kinds].rename(columns=_COUNTS).reset_index().to_dict("records"))

    def by_day_of_issue(self) -> dict[str, int]:
        return _histogram(self.gaps["issuedat"], "D", "%Y-%m-%d")

    def by_hour_of_writing(self) -> dict[str, int]:
        return _histogram(written(self.gaps), "h", "%Y-%m-%d %H:00")


def investigate(
    systems: Systems,
    layers: Sequence[Layer],
    rfcs: Sequence[str],
    *,
    from_last_run: bool = False,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Investigation:
    """With `until`, nothing that was stored after that moment counts, except in `found_later`."""
    require_known_groups(systems, layers, rfcs)
    latest = History.of(systems, [layer.publisher for layer in layers]).latest_published() if from_last_run else {}
    runs = [f"{layer} {run_id}" for layer, run_id in latest.items()]
    now = systems.settings.now()
    as_of = min(until or now, now)
    with scratch_work(systems) as present:
        work = _rewound(present, as_of) if as_of < now else present
        gaps_of(systems, layers).on(work, runs).given(
            closed_too=from_last_run or since is not None,
            from_last_run=from_last_run,
            since=since or EPOCH,
            all_groups=not rfcs,
            groups=rfcs,
        ).build("tracking/gaps/investigated.sql")
        found_later = 0
        if since and as_of < now:
            later = gaps_of(systems, layers).on(present).given(closed_too=True, all_groups=not rfcs, groups=rfcs)
            found_later = later.given(since=since, as_of=as_of).count(Sql("{invoices/incident/found_later.sql}"))
        wrong = _wrong_values(work, layers, until or ALL_TIME.end)
        batches = [batch.cast(_INVESTIGATED.arrow) for batch in work.batches("investigated")]
    table = pa.Table.from_batches(batches, _INVESTIGATED.arrow)
    order = [(name, "ascending") for name in ("layer", "rfc", "issuedat", "id", "clave")]
    gaps = table.sort_by(order).to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)
    logs_left = written(gaps) + _PIPELINE_LOGS_LAST - now
    gaps["dias_de_logs"] = logs_left.dt.days.clip(lower=0).astype("Int64")

    affected = set(gaps[["layer", "rfc"]].drop_duplicates().itertuples(index=False, name=None))
    empty = [
        {"layer": layer.name, "rfc": row["rfc"], "faltantes": row["faltantes"]}
        for layer in layers
        if isinstance(layer, InvoiceLayer) and any(name == layer.name for name, _ in affected)
        # A backfill sees too little to tell.
        if (run := layer.latest_run(systems, current=True))
        for row in published_rows(systems, layer.report, "detail", run)
        # The sink is counted only in the window, so its count says nothing of a client whose invoices are all older.
        if (layer.name, row["rfc"]) in affected and row[layer.report.expected] != 0 and not row[layer.report.in_sink]
    ]
    empty.sort(key=lambda row: (-(row["faltantes"] or 0), row["rfc"]))
    return Investigation(gaps, empty, wrong, rfcs, since, as_of, found_later)


def _rewound(work: WorkArea, moment: datetime) -> WorkArea:
    """Work whose queries see the ledgers of gaps, and the clock, as they were at that moment."""
    dated_by = {ATTEMPTS: "sent_at", ACKNOWLEDGEMENTS: "aceptado_en"} | dict.fromkeys(
        (SIGHTINGS, ROUNDS, CLOSURES), "run_at"
    )
    ledgers = {
        ledger.name: Sql(
            f"(SELECT * FROM {{ledger}} WHERE {column} <= @until)",
            {"ledger": in_report(work.systems.settings, ledger)},
            {"until": moment},
        )
        for ledger, column in dated_by.items()
    }
    # The warehouse's clock runs on during a query, and must not pass the midnight at which an acknowledgement ends.
    offset = moment - timedelta(minutes=1) - datetime.now(UTC)
    return work.naming(**ledgers).given(clock_offset_seconds=int(offset.total_seconds()))


def _wrong_values(work: WorkArea, layers: Sequence[Layer], until: datetime) -> pa.Table:
    """From `investigated`: what the latest run that saw each wrong value found."""
    if not any(work.column("investigated", "columnas")):
        return _WRONG_VALUES.arrow.empty_table()
    found = last_found(work, [layer.name for layer in layers], _WRONG_GAPS, until)
    work.naming(found=found, wrong_gaps=_WRONG_GAPS).given(until=until).build("invoices/incident/wrong_values.sql")
    batches = [batch.cast(_WRONG_VALUES.arrow) for batch in work.batches("wrong_values")]
    return pa.Table.from_batches(batches, _WRONG_VALUES.arrow).sort_by(
        [(name, "ascending") for name in _WRONG_VALUES.names]
    )


def written(gaps: pd.DataFrame) -> pd.Series:
    """When the pipeline handled each: its row of the log or, lacking one, its creation in Syntage.

    A duplicate has no such time, since the pipeline did not lose it and the model does not say when it was doubled.
    """
    return gaps["load_dts"].fillna(gaps["createdat"]).mask(gaps["tipo"] == "duplicado")


def _histogram(moments: pd.Series, unit: str, label: str) -> dict[str, int]:
    local = moments.dropna().dt.tz_convert(MEXICO_CITY).dt.tz_localize(None)
    return {f"{start:{label}}": int(size) for start, size in local.dt.floor(unit).value_counts().sort_index().items()}
