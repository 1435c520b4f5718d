"""Reads the values that runs published for gaps, without reading every run that found a standing gap again."""

from collections.abc import Sequence
from datetime import datetime

from consistencia_assets.core.times import EPOCH
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES
from consistencia_assets.tracking.ledgers import RUNS, in_report
from consistencia_assets.warehouse.published import as_declared

_LATEST_RUNS = f"""
SELECT layer, MAX(run_at) AS run_at
FROM {{{RUNS.name}}}
WHERE layer IN UNNEST(@layers) AND actual AND report_run_id = run_id AND run_at <= @until
GROUP BY layer"""
_EARLIER = """
SELECT * FROM {earlier} AS stored
WHERE EXISTS (SELECT 1 FROM {unfound} AS gap WHERE gap.layer = stored.comparison AND gap.record_key = stored.record_key)
"""


def last_found(work: WorkArea, layers: Sequence[str], gaps: Sql, until: datetime = ALL_TIME.end) -> Sql:
    """Rows of comparison_differences, among which are those of the last run that found each gap while it was open.

    `gaps` has layer, record_key, kind, first_seen and closed_at. Most gaps are in their layer's latest current run, so
    earlier runs are read only for the others.
    """

    def stored(layer: str, since: datetime, before: datetime) -> Sql:
        rows = f"SELECT {as_declared(COMPARISON_DIFFERENCES)} FROM {{table}} WHERE comparison = @layer"
        return Sql(
            f"{rows} AND CAST(run_at AS TIMESTAMP) >= @since AND CAST(run_at AS TIMESTAMP) < @before",
            {"table": in_report(work.systems.settings, COMPARISON_DIFFERENCES)},
            {"layer": layer, "since": since, "before": before},
        )

    runs = work.given(layers=layers, until=until).select("latest_runs", _LATEST_RUNS)
    latest = dict.fromkeys(layers, EPOCH) | {row["layer"]: row["run_at"] for row in runs}
    recent = _union([stored(layer, since, ALL_TIME.end) for layer, since in latest.items()])
    if not work.naming(gaps=gaps, recent=recent).given(until=until).build("tracking/layers/unfound.sql"):
        return recent
    oldest = work.select("oldest_unfound", "SELECT layer, MIN(first_seen) AS since FROM {unfound} GROUP BY layer")
    earlier = _union([stored(row["layer"], row["since"], latest[row["layer"]]) for row in oldest])
    return _union([Sql("SELECT * FROM {recent}", {"recent": recent}), Sql(_EARLIER, {"earlier": earlier})])


def _union(parts: Sequence[Sql]) -> Sql:
    named = {f"part{n}": part for n, part in enumerate(parts)}
    return Sql("(" + "\nUNION ALL\n".join(f"{{{name}}}" for name in named) + ")", named)
