"""Losses that a window of dates or a wait for writes could hide: of old records, of undated ones and of busy ones."""

from consistencia_assets_tests.faults.kinds.fault import INVOICES, fault
from consistencia_assets_tests.faults.oracle import DAY, HOUR, ORACLES


def _let_it_settle(day):
    """A run may come while the write could still be on its way, and the next one may come days later."""
    if day.random.random() < 0.3:
        day.run_cleanly()
    day.world.advance(ORACLES[day.layer].patience + day.random.choice([HOUR, HOUR, 9 * DAY]))


def _old_refund(day):
    rows = day.events.right_rows("refunds", 40)
    return min(rows, key=lambda row: max(row["created_at"] or day.world.true_now, row["updated_at"]))


@fault(*INVOICES, from_outside=True)
def old_invoice_changed_and_lost(day):
    """As a cancellation months after the issue."""
    day.have_a_first_run()
    [old] = day.events.healthy(1, days=(95, 999))
    day.world.deliver(*day.events.update(day.world.true_now, old), lost_in=day.layer)
    _let_it_settle(day)


@fault(*INVOICES, from_outside=True)
def history_of_a_new_client_lost(day):
    day.have_a_first_run()
    world, rfc = day.world, f"NEW{day.random.randrange(10**6):06}EE5"
    # Syntage may have had the invoices for long, and is only now asked for them.
    created = world.true_now - day.random.choice([0, 99]) * DAY
    history = [day.events.invoice(world.true_now - days * DAY, created, rfc) for days in range(100, 400, 40)]
    world.real.syntage |= {invoice["id"]: invoice for invoice in history}
    world.deliver(*history, lost_in=day.layer)
    _let_it_settle(day)


@fault("refunds", from_outside=True)
def old_row_changed_and_lost(day):
    day.have_a_first_run()
    old = _old_refund(day)
    day.world.real.refunds[old["id"]] = {**day.events.spoilt(old), "updated_at": day.world.true_now}
    _let_it_settle(day)


@fault("ingestion", "transform", from_outside=True)
def invoice_with_no_date_lost(day):
    log = day.world.real.log
    undated = {**day.events.invoice(), "issuedat": None, "load_dts": day.world.true_now - 2 * DAY}
    log.append(undated)
    day.run_cleanly()
    log.remove(undated)


@fault("refunds", "orders", from_outside=True)
def row_with_no_date_lost(day):
    """One is missing, and another has a wrong value. The NULL is in the column of the window, or in the cursor."""
    truths, copies = day.world.real.sides(day.layer)
    column = "created_at" if day.layer == "refunds" else "updated_at"
    missing, wrong = ({**day.events.row(day.world.true_now - 50 * DAY), column: None} for _ in range(2))
    truths[wrong["id"]] = wrong
    if day.layer == "refunds":
        copies.append(wrong)
    else:
        day.run_cleanly()
    truths |= {missing["id"]: missing, wrong["id"]: day.events.spoilt(wrong)}


@fault("refunds", from_outside=True)
def row_dated_in_the_future_lost(day):
    row = {**day.events.row(day.world.true_now - 2 * HOUR), "created_at": day.world.true_now + 20 * DAY}
    day.world.real.refunds[row["id"]] = row


@fault(*INVOICES, from_outside=True)
def hot_invoices_lost(day):
    """They are written before every run, and no write arrives. One is missing, and one has an old value."""
    world, age = day.world, day.random.choice([(2, 80), (95, 999)])
    [stale] = day.events.healthy(1, days=age)
    missing = day.events.invoice(stale["issuedat"], world.true_now, stale["rfc"])
    hot = [missing, day.events.spoilt(stale)]
    for run in range(3):
        hot = [{**invoice, "updatedat": world.true_now} for invoice in hot]
        world.real.syntage |= {invoice["id"]: invoice for invoice in hot}
        world.deliver(*hot, lost_in=day.layer)
        if run < 2:
            day.run_cleanly()
            world.advance(DAY + HOUR)


@fault("refunds", from_outside=True)
def hot_rows_lost(day):
    """Likewise."""
    world = day.world
    hot = [
        day.events.row() | {"created_at": world.true_now - DAY},
        day.events.spoilt(*day.events.right_rows("refunds", 1)),
    ]
    for run in range(3):
        world.real.refunds |= {row["id"]: {**row, "updated_at": world.true_now} for row in hot}
        if run < 2:
            day.run_cleanly()
            world.advance(day.random.choice([2 * HOUR, DAY]))
