"""The views that dashboards read. Each has the daily layers that have published, in one shape."""

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Column, Schema
from consistencia_assets.gaps.schemas import PERSISTENT
from consistencia_assets.gaps.states import refresh_gap_views
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.layers.layer import Layer
from consistencia_assets.monitoring.health import history_of
from consistencia_assets.store import columns as c
from consistencia_assets.store.ledgers import in_report, ledgers_exist
from consistencia_assets.store.published import OURS, as_declared, is_adopted
from consistencia_assets.store.report import CUADRA, PCT_RFC_OK, SECUENCIA
from consistencia_assets.store.views import create_view
from consistencia_assets.store.work import sql_text

_PCT_OK = Column("pct_ok", "FLOAT64", "Of what ought to be in the sink, the percentage not missing.")
_STALE = Column("stale", "BOOL", "Whether the layer has had no complete current run for 26 hours.")
_COUNTS = (
    c.count("esperados", "What ought to be in the sink."),
    c.count("en_destino", "What is in the sink."),
    c.count("faltantes", "Missing."),
    c.count("excedente", "Surplus."),
)
TREND = Schema(
    "consistencia_tendencia",
    (
        *(c.LAYER, c.RUN_ID, c.RUN_AT, c.MODE, SECUENCIA),
        Column("actual", "BOOL", "False for a backfill."),
        Column("completo", "BOOL", "False if too many RFCs could not be compared."),
        Column("window_end", "TIMESTAMP", "End of the window, excluded."),
        *(*_COUNTS, _PCT_OK, PCT_RFC_OK),
    ),
    "A row per published run of a daily layer.",
)
STATE = Schema(
    "consistencia_estado",
    (
        *(c.LAYER, c.RUN_ID, c.RUN_AT, _STALE),
        c.count("faltantes_ahora", "Open gaps. NULL, never 0, when the layer is stale or in doubt."),
        *(_PCT_OK, PCT_RFC_OK, c.count("persistentes", "Of those gaps, the persistent ones.")),
        Column("watermark", "TIMESTAMP", "How far the data is certified."),
        Column("ultimo_completo", "TIMESTAMP", "`run_at` of the latest complete current run."),
        Column("horas_desde_completo", "FLOAT64", "Hours since then."),
        Column("ultimo_resultado", "STRING", "How its latest current run ended."),
    ),
    "A row per daily layer that has had a current run: its state now.",
)
BY_RFC = Schema(
    "consistencia_por_rfc",
    (c.LAYER, c.RUN_AT, _STALE, c.RFC, *_COUNTS, CUADRA),
    "A row per daily layer and RFC, from the latest current run. A stale layer's counts are NULL.",
)
VIEWS = (TREND, STATE, BY_RFC)


def refresh_views(systems: Systems) -> None:
    """Those of the gaps and the dashboards, once a run has published."""
    if not ledgers_exist(systems):
        return
    refresh_gap_views(systems)
    daily = tuple(layer for layer in LAYERS if layer.timing.daily_at)
    layers = [one for one in daily if all(is_adopted(systems, s) for s in (one.report.detail, one.report.summary))]
    if not layers:
        return
    history = history_of(systems, daily)
    schemas = [PERSISTENT, *VIEWS, *(schema for layer in layers for schema in layer.report.tables.values())]
    work = history.work.naming(**{schema.name: in_report(systems.settings, schema) for schema in schemas})
    create_view(work, TREND, "\nUNION ALL\n".join(map(_trend, layers)))
    create_view(work, STATE, history.into(sql_text("monitoring/estado.sql")))
    create_view(work, BY_RFC, "\nUNION ALL\n".join(map(_by_rfc, layers)))


def follow_the_clock(systems: Systems) -> None:
    """A rehearsal may have moved it, and the views have its offset written into them."""
    if not systems.settings.gcp_project_id:
        refresh_views(systems)


def _counts(layer: Layer) -> dict[str, str]:
    """For each count of the views, the layer's own name in its detail."""
    own = (layer.report.expected, layer.report.in_sink, "faltantes", "excedente")
    return {column.name: name for column, name in zip(_COUNTS, own, strict=True)}


def _trend(layer: Layer) -> str:
    report = layer.report
    totals = {shown: report.totals[name] for shown, name in _counts(layer).items()}
    return f"""SELECT '{layer.name}' AS layer, run_id, run_at, mode, secuencia,
    mode = '{layer.timing.mode}' AS actual, completo, window_end,
    {", ".join(f"{total} AS {shown}" for shown, total in totals.items())},
    100 * (1 - SAFE_DIVIDE({totals["faltantes"]}, {totals["esperados"]})) AS pct_ok, pct_rfc_ok
FROM (SELECT {as_declared(report.summary)} FROM {{{report.summary.name}}} WHERE {OURS})"""


def _by_rfc(layer: Layer) -> str:
    shown = {**_counts(layer), "cuadra": "cuadra"}
    return f"""SELECT state.layer, state.run_at, state.stale, detail.rfc,
    {", ".join(f"IF(state.stale, NULL, detail.{own}) AS {name}" for name, own in shown.items())}
FROM (SELECT {as_declared(layer.report.detail)} FROM {{{layer.report.detail.name}}}) AS detail
JOIN {{{STATE.name}}} AS state ON state.run_id = detail.run_id AND state.layer = '{layer.name}'"""
