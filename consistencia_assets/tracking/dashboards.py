"""The three views that dashboards read. They show, in one shape, every layer whose current runs check all its keys.

The views are the trend (`tendencia`), the state (`estado`) and the counts by RFC (`por_rfc`).
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.english_views import refresh_english_views
from consistencia_assets.tracking.gaps.schemas import PERSISTENT
from consistencia_assets.tracking.health import layer_states
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Query, Schema, Table
from consistencia_assets.warehouse.report import SECUENCIA
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, join_with, sql, sql_file, union_all

PCT_RFC_OK = Column("pct_rfc_ok", "FLOAT64", "Of an invoice layer's RFCs, the percentage that match.")
_PCT_OK = Column("pct_ok", "FLOAT64", "Of what ought to be in the copy, the percentage not missing.")
_STALE = Column("stale", "BOOL", "Whether the layer is overdue for a complete current run.")
_COUNTS = (
    c.count("esperados", "What ought to be in the copy."),
    c.count("en_destino", "What is in the copy."),
    c.count("faltantes", "Missing."),
    c.count("excedente", "Surplus."),
)
_DIFERENTES = c.count("diferentes", "In the copy with a wrong value.", required=False)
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
_MARKER_PREFIX = "consistencia-views-"


def refresh_views(systems: Systems, all_layers: Sequence[Layer]) -> None:
    """Creates or replaces the views of gaps, those in English, and those for dashboards."""
    gaps = gaps_of(systems, all_layers)
    if not gaps.exist:
        # No run has published, but a run may have failed, and a load may have quarantined a file.
        refresh_english_views(systems.report_dataset, has_gaps=False)
        return
    # A marker is a file that says with which clock the views were made. The old markers are deleted first, so that
    # none outlives its views if the refresh fails halfway.
    for marker in systems.settings.consistencia_home.glob(f"{_MARKER_PREFIX}*"):
        marker.unlink(missing_ok=True)
    gaps.refresh_views()
    refresh_english_views(systems.report_dataset, has_gaps=True)
    _refresh_dashboards(systems, all_layers)
    with suppress(OSError):
        _clock_marker(systems.settings).touch()


def follow_the_clock(systems: Systems, layers: Sequence[Layer]) -> None:
    """On DuckDB, refreshes the views if CONSISTENCIA_NOW has changed since they were made.

    A demo or a rehearsal sets that clock, and each view has the clock's offset written into its text.
    """
    if not (systems.settings.gcp_project_id or _clock_marker(systems.settings).exists()):
        refresh_views(systems, layers)


def _clock_marker(settings: Settings) -> Path:
    """An empty file in the state directory. It exists if the views were last made with these settings' clock."""
    made = repr((settings.duckdb_path, settings.report_dataset, settings.consistencia_now and settings.now()))
    return settings.consistencia_home / f"{_MARKER_PREFIX}{hashlib.sha256(made.encode()).hexdigest()[:12]}"


def _refresh_dashboards(systems: Systems, all_layers: Sequence[Layer]) -> None:
    """Makes the three views in turn, since each reads the one before it."""
    dataset = systems.report_dataset
    shown = [layer for layer in all_layers if layer.covers_all_keys]
    # A table is adopted once it exists with all our required columns. A layer that never ran may have no summary.
    with_reports = [layer for layer in shown if dataset.is_adopted(layer.report.summary)]
    if not with_reports:
        return
    states = layer_states(History.of(systems, [layer.publisher for layer in shown]), shown)
    if states is None:
        return
    dataset.create_view(TREND, union_all(_trend(layer, layer.trend(systems)) for layer in with_reports))
    current_state = sql_file(
        "tracking/estado.sql", layer_states=states, open_gaps=dataset.table(PERSISTENT), trend=dataset.table(TREND)
    )
    dataset.create_view(STATE, current_state)
    by_rfc = [
        _by_rfc(layer, detail, dataset.table(STATE)) for layer in with_reports if (detail := layer.by_group(systems))
    ]
    if by_rfc:
        dataset.create_view(BY_RFC, union_all(by_rfc))


def _trend(layer: Layer, published_runs: Relation) -> Query:
    """One layer's part of the view TREND: its published runs, with its name and whether each run was a current one."""
    added = {
        "layer": fragment("{{ name }} AS layer", name=layer.name),
        "actual": fragment("mode = {{ mode }} AS actual", mode=layer.publisher.current_mode),
    }
    columns = join_with(", ", [added.get(name, Fragment(name)) for name in TREND.names])
    return sql("SELECT {{ columns }} FROM {{ runs }}", columns=columns, runs=published_runs)


def _by_rfc(layer: Layer, detail: Relation, states: Table) -> Query:
    """One layer's part of the view BY_RFC."""
    counts = [Fragment(name) for name in BY_RFC.names if name not in ("layer", "run_at", "stale", "rfc")]
    return sql_file("tracking/por_rfc.sql", detail=detail, states=states, layer=layer.name, counts=counts)
