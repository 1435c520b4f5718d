"""Reads what the product has stored, straight from the DuckDB file."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

import duckdb

from consistencia_assets_tests.faults.oracle import Gap
from consistencia_assets_tests.layers.definitions import FOR_EVER, NEVER

PREFIXES = {
    "ingestion": "invoices_ingestion_consistency",
    "source": "invoices_source_consistency",
    "transform": "invoices_transform_consistency",
    "items": "items_source_consistency",
}
_TIPOS = {"missing": "faltante", "different": "diferente", "surplus": "excedente", "duplicated": "duplicado"}
# For each reason to set a record aside, the columns of a summary that count such records.
_SET_ASIDE = {
    "pending": ("pending", "pendientes", "valores_pendientes"),
    "pruned": ("podados", "podados_fuera_de_ventana"),
    "undated": ("sin_clave",),
}


@dataclass(frozen=True)
class Dates:
    """What a result says that it covers: the records dated between two times, and those written since a third."""

    lower: datetime
    end: datetime
    writes_since: datetime

    def __contains__(self, moment):
        return self.lower <= moment < self.end


@dataclass
class Published:
    """A run's result."""

    dates: Dates
    is_complete: bool
    # How many records it counts under each reason.
    set_aside: dict
    # For each gap, the columns that differ.
    gaps: dict = field(default_factory=dict)
    # The gaps that it says a load in progress may explain.
    loading: set = field(default_factory=set)
    # The RFCs that it says it could not compare.
    skipped: set = field(default_factory=set)
    # Of (rfc, key, tipo).
    anomalies: set = field(default_factory=set)
    # A row of counts for each RFC.
    detail: list = field(default_factory=list)


@contextmanager
def open_report(world):
    with world.warehouse_lock():
        # Read only, so that what a killed run left is still there for the next one.
        connection = _engine().execute(f"ATTACH '{world.hand.path}' AS stored (READ_ONLY)")
        try:
            yield Report(connection)
        finally:
            connection.execute("DETACH stored")


@cache
def _engine():
    """Attaching a file is much quicker than opening it."""
    return duckdb.connect(config={"threads": 1}).execute("SET TimeZone = 'UTC'")


class Report:
    def __init__(self, connection):
        self._connection = connection
        self._tables = set(connection.execute("SELECT schema_name, table_name FROM duckdb_tables()").fetchall())

    def rows(self, table, columns="*", rest="", dataset="report"):
        """None of a table that has not been made yet."""
        if (dataset, table) not in self._tables:
            return []
        query = f"SELECT {columns} FROM stored.{dataset}.{table} {rest}"
        return self._connection.sql(query).to_arrow_table().to_pylist()

    def gaps(self):
        """By gap_id, each gap's layer and name."""
        rows = self.rows("faltantes_avistamientos", "DISTINCT gap_id, layer, rfc, clave, tipo")
        return {row["gap_id"]: (row["layer"], Gap(row["rfc"], row["clave"], row["tipo"])) for row in rows}

    def published(self, layer, run_id, rfc_of):
        of_the_run, prefix = f"WHERE run_id = '{run_id}'", PREFIXES.get(layer)
        [summary] = self.rows(f"{prefix}_summary" if prefix else "comparison_runs", rest=of_the_run)
        lower = summary["window_lower"] or NEVER
        if prefix:
            dates = Dates(lower, summary["window_end"] or FOR_EVER, summary.get("escritos_desde") or FOR_EVER)
        else:  # A comparison of the last so many days stands for whatever is dated or changed since they began.
            dates = Dates(lower, FOR_EVER, lower)
        set_aside = {reason: sum(summary.get(name) or 0 for name in names) for reason, names in _SET_ASIDE.items()}
        result = Published(dates, summary.get("completo", True), set_aside)
        for row in self.rows("comparison_differences", rest=of_the_run):
            if layer == "ingestion":
                name, rfc = json.loads(row["record_key"])
            else:
                name, rfc = row["record_key"], rfc_of(row["record_key"]) if prefix else ""
            columns = result.gaps.setdefault(Gap(rfc, name, _TIPOS[row["kind"]]), set())
            columns |= {row["column_name"]} - {None}
        if prefix:
            name = "uuid" if layer == "ingestion" else "id"
            for row in self.rows(f"{prefix}_missing", rest=of_the_run):
                result.gaps[gap := Gap(row["rfc"], row[name], "faltante")] = set()
                if row["diagnostico"] != "gap":
                    result.loading.add(gap)
            anomalies = self.rows(f"{prefix}_anomalies", rest=of_the_run)
            result.anomalies = {(row["rfc"], row[name], row["tipo"]) for row in anomalies}
            result.detail = self.rows(f"{prefix}_detail", rest=of_the_run)
            result.skipped = {row["rfc"] for row in result.detail if row.get("estado", "ok") != "ok"}
        return result
