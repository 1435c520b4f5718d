import re
from datetime import UTC, datetime
from pathlib import Path

from consistencia_assets.tracking.dashboards import refresh_views
from consistencia_assets_tests.support.world import DAY, row

CARDS = Path(__file__).parents[2] / "docs" / "how-to" / "dashboards.md"


def test_a_stale_layer_shows_no_number_and_every_documented_card_runs(either_world):
    world, dataset = either_world, either_world.settings.report_dataset
    today = datetime.now(UTC).replace(microsecond=0)
    issued = dict.fromkeys(("issuedat", "createdat", "updatedat", "load_dts"), today - 10 * DAY)
    world.deliver(*(row(f"U{number}", "A", **issued) for number in range(3)))
    lost = row("lost", "B", **issued)
    world.issue(lost)
    world.log(lost)
    world.hand.create(f"{dataset}.invoices_source_consistency_summary", "run_at DATETIME, faltantes_bq NUMERIC")
    world.hand.execute(f"INSERT INTO {dataset}.invoices_source_consistency_summary VALUES ('2999-01-01', 0)")
    world.now = today - 2 * DAY
    world.run("source")
    world.now = today
    world.run("ingestion")
    refresh_views(world.systems(), world.project.layers)

    shown = ("stale", "faltantes_ahora", "pct_ok", "pct_rfc_ok")
    assert {state["layer"]: [state[name] for name in shown] for state in world.table("consistencia_estado")} == {
        "ingestion": [False, 1, 75, 50],
        "source": [True, None, None, None],
    }
    assert {(one["layer"], one["rfc"]): one["faltantes"] for one in world.table("consistencia_por_rfc")} == {
        ("ingestion", "a"): 0,
        ("ingestion", "b"): 1,
        ("source", "a"): None,
        ("source", "b"): None,
    }
    cards = re.findall(r"```sql\n(.*?)```", CARDS.read_text(encoding="utf-8"), re.DOTALL)
    results = [world.hand.execute(card.replace("report.", f"{dataset}.")) for card in cards]
    assert [len(rows) for rows in results] == [1, 2, 2, 2, 2, 2, 3, 0, 0, 0, 0, 0]
