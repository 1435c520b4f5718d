"""The views that dashboards read. They have every layer that covers all its keys, in one shape."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from consistencia_assets.core.settings import Settings
from consistencia_assets.store.work import Sql, WorkArea, sql_text
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.schemas import PERSISTENT
from consistencia_assets.tracking.health import layer_states
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema
from consistencia_assets.warehouse.published import is_adopted
from consistencia_assets.warehouse.report import SECUENCIA
from consistencia_assets.warehouse.views import create_view

PCT_RFC_OK = Column("pct_rfc_ok", "FLOAT64", "Of an invoice layer's RFCs, the percentage that match.")
_PCT_OK = Column("pct_ok", "FLOAT64", "Of what ought to be in the sink, the percentage not missing.")
_STALE = Column("stale", "BOOL", "Whether the layer is overdue for a complete current run.")
_COUNTS = (
    c.count("esperados", "What ought to be in the sink."),
    c.count("en_destino", "What is in the sink."),
    c.count("faltantes", "Missing."),
    c.count("excedente", "Surplus."),
)
_DIFERENTES = c.count("diferentes", "In the sink with a wrong value.", required=False)
_OUTSIDE = c.count("faltantes_fuera_de_ventana", "Recently written invoices of other dates, missing.", required=False)
TREND = Schema(
    "consistencia_tendencia",
    (
        *(c.LAYER, c.RUN_ID, c.RUN_AT, c.MODE, SECUENCIA),
        Column("actual", "BOOL", "False for a backfill."),
        Column("completo", "BOOL", "False if too many RFCs could not be compared."),
        Column("window_end", "TIMESTAMP", "End of the window, excluded."),
        *(*_COUNTS, _PCT_OK, PCT_RFC_OK, _DIFERENTES, _OUTSIDE),
    ),
    "A row per published run of a layer.",
)
STATE = Schema(
    "consistencia_estado",
    (
        *(c.LAYER, c.RUN_ID, c.RUN_AT, _STALE),
        c.count("faltantes_ahora", "Open gaps. NULL, never 0, when the layer is stale or in doubt."),
        *(
            _PCT_OK,
            PCT_RFC_OK,
            c.count("persistentes", "Of those gaps, the persistent ones that are not acknowledged."),
        ),
        Column("watermark", "TIMESTAMP", "How far the data is certified."),
        Column("ultimo_completo", "TIMESTAMP", "`run_at` of the latest complete current run."),
        Column("horas_desde_completo", "FLOAT64", "Hours since then."),
        Column("ultimo_resultado", "STRING", "How its latest current run ended."),
        c.count("aceptados", "Of the open gaps, those that are acknowledged."),
    ),
    "A row per layer that has had a current run: its state now.",
)
BY_RFC = Schema(
    "consistencia_por_rfc",
    (
        c.LAYER,
        c.RUN_AT,
        _STALE,
        c.RFC,
        *_COUNTS,
        Column("cuadra", "BOOL", "Nothing is missing or surplus, and there is no gap outside the window."),
        _DIFERENTES,
        _OUTSIDE,
    ),
    "A row per daily layer and RFC, from the latest current run. A stale layer's counts are NULL.",
)
VIEWS = (TREND, STATE, BY_RFC)
_NOTE = "consistencia-views-"


def refresh_views(systems: Systems, all_layers: Sequence[Layer]) -> None:
    """Those of the gaps and the dashboards, once a run has published."""
    if not (gaps := gaps_of(systems, all_layers)).exist:
        return
    for note in systems.settings.consistencia_home.glob(f"{_NOTE}*"):
        note.unlink(missing_ok=True)
    gaps.refresh_views()
    _refresh_dashboards(systems, all_layers)
    with suppress(OSError):
        _clock_note(systems.settings).touch()


def _refresh_dashboards(systems: Systems, all_layers: Sequence[Layer]) -> None:
    shown = [layer for layer in all_layers if layer.covers_all_keys]
    layers = [one for one in shown if is_adopted(systems, one.report.summary)]
    if not (layers and (states := layer_states(History.of(systems, [one.publisher for one in shown]), shown))):
        return
    work = WorkArea(systems).naming(**{view.name: in_report(systems.settings, view) for view in (PERSISTENT, *VIEWS)})
    create_view(work.naming(rows=_union(_trend(layer, systems) for layer in layers)), TREND, "{rows}")
    create_view(work.naming(layer_states=states), STATE, sql_text("tracking/estado.sql"))
    if by_group := [_by_group(layer, rows) for layer in layers if (rows := layer.by_group(systems))]:
        create_view(work.naming(rows=_union(by_group)), BY_RFC, "{rows}")


def follow_the_clock(systems: Systems, layers: Sequence[Layer]) -> None:
    """A rehearsal may have set it, and the views have its offset written into them."""
    if not (systems.settings.gcp_project_id or _clock_note(systems.settings).exists()):
        refresh_views(systems, layers)


def _clock_note(settings: Settings) -> Path:
    """An empty file, whose name says under which clock this home last made the views, and where."""
    made = repr((settings.duckdb_path, settings.report_dataset, settings.consistencia_now))
    return settings.consistencia_home / f"{_NOTE}{hashlib.sha256(made.encode()).hexdigest()[:12]}"


def _union(parts: Iterable[Sql]) -> Sql:
    named = {f"part{n}": part for n, part in enumerate(parts)}
    return Sql("\nUNION ALL\n".join(f"{{{name}}}" for name in named), named)


def _trend(layer: Layer, systems: Systems) -> Sql:
    own = {"layer": f"'{layer.name}'", "actual": f"mode = '{layer.publisher.current_mode}'"}
    columns = ", ".join(f"{own[name]} AS {name}" if name in own else name for name in TREND.names)
    return Sql(f"SELECT {columns} FROM {{trend}}", {"trend": layer.trend(systems)})


def _by_group(layer: Layer, detail: Sql) -> Sql:
    counts = ", ".join(f"IF(state.stale, NULL, detail.{name}) AS {name}" for name in BY_RFC.names[4:])
    text = f"""SELECT state.layer, state.run_at, state.stale, detail.rfc, {counts}
FROM {{detail}} AS detail
JOIN {{{STATE.name}}} AS state ON state.run_id = detail.run_id AND state.layer = '{layer.name}'"""
    return Sql(text, {"detail": detail})
