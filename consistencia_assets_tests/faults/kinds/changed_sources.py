"""A feed's source that gets other columns, or goes back to an earlier state. The run that meets it may be killed."""

import re
from decimal import Decimal

from consistencia_assets_tests.faults.feeds import COLUMNS_CHANGED, LARGE_DELETION
from consistencia_assets_tests.faults.kinds.fault import fault
from consistencia_assets_tests.faults.kinds.machine import perhaps_killed
from consistencia_assets_tests.faults.world import ALERT_MIN


def _update_a_few(day, rows):
    orders = day.world.real.orders
    for order in day.random.sample(list(orders.values()), rows):
        orders[order["id"]] = {**day.events.spoilt(order), "updated_at": day.world.true_now}


def _add_a_column(day):
    """It is filled for the old rows too, whose cursor does not move."""
    data, name = day.world.real, f"note_{day.random.randrange(10**9)}"
    data.order_columns[name] = "text"
    data.orders |= {key: {**order, name: f"of {key}"} for key, order in data.orders.items()}
    _announce(day, name)


def _announce(day, column):
    day.promises.orders.expect_an_alert(rf"{COLUMNS_CHANGED}.*\b{column}\b")


@fault("orders", from_outside=True)
def column_added(day):
    day.have_a_first_run()
    _add_a_column(day)
    perhaps_killed(day)


@fault("orders", from_outside=True)
def column_dropped(day):
    """A row that changes afterwards must not keep its old value of the column."""
    columns = day.world.real.order_columns
    day.have_a_first_run()
    if list(columns)[-1] == "updated_at":
        _add_a_column(day)
        day.run_cleanly()
    name, _ = columns.popitem()
    _update_a_few(day, 20)
    _announce(day, name)
    perhaps_killed(day)


@fault("orders", from_outside=True)
def column_widened(day):
    day.have_a_first_run()
    columns = day.world.real.order_columns
    digits, decimals = (int(number) + 1 for number in re.findall(r"\d+", columns["total"]))
    columns["total"] = f"numeric({digits}, {decimals})"
    order = day.events.row()
    day.world.real.orders[order["id"]] = {**order, "total": 1 + Decimal(1).scaleb(-decimals)}
    _announce(day, "total")
    perhaps_killed(day)


def _restore_after(day, new_rows):
    """Gives the orders as they were just before the restore."""
    orders = day.world.real.orders
    backup = dict(orders)
    _update_a_few(day, ALERT_MIN)
    orders |= {row["id"]: row for row in (day.events.row() for _ in range(new_rows))}
    day.run_cleanly()
    day.world.restore_orders(backup)
    return orders


@fault("orders", from_outside=True)
def source_restored(day):
    """The copy loses a few rows and takes back a few updates, and its cursor is ahead of the source's."""
    _restore_after(day, ALERT_MIN)
    day.promises.orders.expect_an_alert("mended")
    perhaps_killed(day)


@fault("orders", from_outside=True)
def source_restored_from_an_old_backup(day):
    """If that was a mistake, the source is put right before the next run."""
    latest = _restore_after(day, LARGE_DELETION + 5)
    day.run_cleanly()
    if day.random.random() < 0.3 and len(latest) < 400:
        day.world.restore_orders(latest)
