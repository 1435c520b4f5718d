"""A project with no invoices, in Buenos Aires: a comparison by restaurant, one with a window, and two feeds."""

from datetime import UTC, datetime

from consistencia_assets_tests.support.world import DAY

# 23:30 on 23 July in Buenos Aires, and 20:30 in Mexico City.
EVENING = datetime(2026, 7, 24, 2, 30, tzinfo=UTC)
COLUMNS = "id INT64, restaurant STRING, total INT64, placed_at TIMESTAMP"


def order(number, restaurant="Green Fork", total=10):
    return {"id": number, "restaurant": restaurant, "total": total, "placed_at": EVENING - 3 * DAY}


SOUND = [order(number) for number in range(100, 110)]


def dataset_of(world):
    return world.settings.log_table.split(".")[0] if world.settings.gcp_project_id else "shop"


def fill(world, table, *rows):
    world.hand.create(f"{dataset_of(world)}.{table}", COLUMNS)
    world.hand.insert(f"{dataset_of(world)}.{table}", [*SOUND, *rows])


def declare(world, timezone="America/Argentina/Buenos_Aires", feeds="{}"):
    sides = f"source: {{table: {dataset_of(world)}.placed}}, target: {{table: {dataset_of(world)}.copied}}, key: id"
    world.declare(f"""
        timezone: {timezone}
        layers: {{}}
        comparisons:
          orders: {{{sides}, group_by: restaurant}}
          recent: {{{sides}, window: {{column: placed_at, days: 30}}}}
        feeds: {feeds}
    """)


def open_shop(world, **declared):
    """Order 1 is missing from the copy, 2 has another total there, and 3 is only there."""
    world.now = EVENING
    declare(world, **declared)
    fill(world, "placed", order(1), order(2, "Pizza, Etc"))
    fill(world, "copied", order(2, "Pizza, Etc", total=11), order(3))
    return world
