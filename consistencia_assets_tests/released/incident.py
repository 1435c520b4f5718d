"""The small incident that a release lives through, so that what it stored can be kept as a fixture.

To pin a format, run this file with that release's checkout as the Python path:

    PYTHONPATH=CHECKOUT python -P incident.py format_N.json
"""

import json
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import dagster as dg

from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import DAY, HEALTHY, HOUR, NOW, World, row

OPEN, SENT, CLOSED = row("Open", "Ñ&A"), row("Sent", "B"), row("Closed", "C")
KEYLESS, NEVER_LOGGED = row(None, "B"), row("Never", "B")
# 09:05 in Mexico City, when all three daily layers are due.
FIRST_DAY = NOW + 5 * HOUR
LAST_DAY = FIRST_DAY + DAY
ALERTS_KEY = "consistencia/alerts"


def lose(world):
    """The users' systems as the incident leaves them, before any repair."""
    world.with_healthy_invoices()
    world.issue(OPEN, SENT, CLOSED, NEVER_LOGGED)
    world.log(OPEN, SENT, CLOSED, KEYLESS)
    world.model(*HEALTHY[1:], OPEN, SENT, CLOSED)


def tick_alerts(world):
    definitions = world.definitions()
    with dg.build_sensor_context(world.instance(), resources=definitions.resources) as context:
        definitions.resolve_sensor_def("alerts").evaluate_tick(context)


def live(world):
    lose(world)
    hook, pipeline = Webhook(world), world.start_pipeline()
    world.given["alert_urls"], pipeline.is_on = hook.url, False
    for world.now in (FIRST_DAY, LAST_DAY):
        for layer in ("ingestion", "source", "transform"):
            assert world.cli("run", layer).returncode == 1
        tick_alerts(world)
    world.index(CLOSED)
    assert world.cli("reprocess", "--layer", "ingestion", "--rfc", "B", "--canary-wait", "0", "--publish").stdout
    assert world.cli("verify").returncode == 1
    tick_alerts(world)
    return hook.titles


def stored(world):
    with world.hand.connect() as db:
        tables = db.sql("SELECT table_name FROM duckdb_tables() WHERE schema_name = 'report' ORDER BY 1").fetchall()
        types = {name: {c[0]: c[1] for c in db.sql(f"DESCRIBE report.{name}").fetchall()} for (name,) in tables}
    as_googlesql = {"VARCHAR": "STRING", "BIGINT": "INT64", "DOUBLE": "FLOAT64", "BOOLEAN": "BOOL"}
    instance = world.instance()
    return {
        "tables": {
            name: {
                "columns": {column: as_googlesql.get(kind, "TIMESTAMP") for column, kind in columns.items()},
                "rows": world.table(name),
            }
            for name, columns in types.items()
        },
        "gaps": world.table("faltantes_historial"),
        "dagster_runs": [
            {"run_id": run.run_id, "job_name": run.job_name, "tags": run.tags} for run in reversed(instance.get_runs())
        ],
        "alerts": json.loads(instance.daemon_cursor_storage.get_cursor_values({ALERTS_KEY})[ALERTS_KEY]),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as lived:
        fixture = {"alerts_sent": live(lived), **stored(lived)}
    text = json.dumps(fixture, default=datetime.isoformat, ensure_ascii=False, indent=1)
    Path(sys.argv[1]).write_text(text + "\n", encoding="utf-8")
