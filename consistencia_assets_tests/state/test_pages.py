"""Whatever changes the state brings the pages of `health`, of the gaps and of the layers up to date."""

import dagster as dg

from consistencia_assets.defs.state import refresh
from consistencia_assets_tests.state.office import payment
from consistencia_assets_tests.state.screens import HEALTH, OPEN, assert_that_they_agree, checks, page
from consistencia_assets_tests.support.mail import mail
from consistencia_assets_tests.support.world import HOUR, one_error, row

PAYMENTS = ("consistencia/payments", "nothing_differs")


def health(office):
    return page(office, HEALTH)["1. Result"]


def test_an_acknowledgement_its_undoing_its_end_and_a_repair_each_show_at_once(office):
    office.world.given["alert_min"] = 2
    office.fill("b", office.payments[2:])

    def after(job, **config):
        assert office.launch(job, **config).success
        counts = page(office, OPEN)
        return health(office)[:41], counts["abiertos"], counts["aceptados"], checks(office)[PAYMENTS].passed

    urgent = ("Gaps are open: 2 in `payments`. Urgent. N", 2, 0, False)
    acknowledged = ("All is well. 2 gaps are acknowledged.", 2, 2, True)
    assert after("payments") == urgent
    assert after("ack", layer="payments", reason="known") == acknowledged
    assert after("ack", layer="payments", undo=True) == urgent
    assert after("ack", layer="payments", reason="known", until=office.day()) == acknowledged
    office.world.now += 20 * HOUR
    assert after("check_health") == urgent
    office.fill("b", office.payments)
    assert after("verify") == ("All is well.", 0, 0, True)


def test_a_dry_run_that_finds_differences_passes_no_check_on_them_and_leaves_the_state(office):
    office.launch("payments")
    office.fill("b", office.payments[3:])
    dry_run = office.launch("payments", dry_run=True)
    [own] = [check for check in dry_run.get_asset_check_evaluations() if check.check_name == "nothing_differs"]
    assert (own.passed, "had 3 findings, and recorded nothing" in own.description) == (False, True)
    shown = checks(office)[PAYMENTS]
    assert (shown.passed, "had 3 findings" in shown.description, health(office)) == (True, True, "All is well.")
    office.launch("payments")
    assert "dry run" not in checks(office)[PAYMENTS].description


def test_a_backfill_that_finds_nothing_says_why_the_gaps_of_the_last_one_stay_open(office):
    office.launch("payments")
    office.fill("b", office.payments[3:])
    office.launch("payments", days_ago=2)
    office.fill("b", office.payments)
    office.launch("payments", days_ago=2)
    result = page(office, "consistencia/payments")["1. Result"]
    assert "No difference" in result
    assert "The checks still show 3 open gaps of earlier runs" in result
    assert "closes no gap. Next: launch the job `verify`" in checks(office)[PAYMENTS].description
    office.launch("verify")
    assert (checks(office)[PAYMENTS].passed, health(office)) == (True, "All is well.")


def test_gaps_that_only_a_backfill_has_seen_are_on_their_layers_checks(office):
    office.world.given["alert_min"] = 2
    office.fill("b", office.payments[3:])
    office.launch("payments", days_ago=2)
    assert_that_they_agree(office)
    assert checks(office)["consistencia/payments", "no_mass_loss"].severity == dg.AssetCheckSeverity.ERROR


def test_a_quarantine_shows_in_health_and_leaves_it_and_the_tables_check_when_it_is_acknowledged(office):
    office.launch("waste")
    office.mailbox.deliver(mail({"waste2.csv": "kilos\n2\na lot\n"}))
    office.launch("load_feeds")
    assert health(office).startswith("Mailed files or rows are in a quarantine: 1 in `waste`. Urgent")
    office.launch("ack", layer="waste", reason="known")
    assert (health(office), checks(office)["raw/waste", "nothing_newly_quarantined"].passed) == ("All is well.", True)


def test_health_names_rows_with_no_key_and_the_other_checks_that_fail(office):
    office.world.log(row(None, "HEALTHY1"))
    office.mailbox.deliver(mail({"waste2.csv": "kilos\n-1\n"}))
    for job in ("ingestion", "load_feeds"):
        office.launch(job)
    assert health(office) == (
        "Urgent, and with the next step on its own page: the check `nothing_newly_quarantined` of `ingestion`."
        " Only a warning: the check `positive` of `waste`."
    )
    office.fill("b", [*office.payments, payment(None)])
    office.launch("payments")
    assert "Rows have no key, and cannot be compared: 1 in `payments`." in health(office)


def test_after_loads_alone_it_says_that_a_proof_is_all_that_is_needed(office):
    office.launch("load_feeds")
    said = "waste has loaded, and only needs a proof"
    assert (said in one_error(office.status()), said in health(office)) == (True, True)
    assert "Start with the job `waste`" in health(office)


def test_a_load_that_changes_no_check_reads_no_state_and_a_refresh_repeats_nothing(office, monkeypatch):
    for job in ("waste", "ingestion", "load_feeds", "verify"):
        office.launch(job)
    readings, read = [], refresh.read_health
    monkeypatch.setattr(refresh, "read_health", lambda *given, **named: readings.append(1) or read(*given, **named))
    for job in ("verify", "load_feeds"):
        events = [entry.dagster_event for entry in office.instance.all_logs(office.launch(job).run_id)]
        kinds = ("ASSET_MATERIALIZATION", "ASSET_CHECK_EVALUATION")
        reported = [event for event in events if event and event.event_type_value in kinds]
        # A load reports its own table, which has two checks.
        assert (len(reported), len(readings)) == (3 if job == "load_feeds" else 0, 1)


def test_a_run_that_began_before_another_and_ends_after_it_has_the_last_word(office):
    office.world.log(row("U", "HEALTHY1"))
    office.launch("ingestion")
    office.world.log(row("V", "HEALTHY1"))
    meanwhile = [lambda: office.world.start("ack", "--layer", "ingestion", "--reason", "known").wait()]
    office.world.elk_fault = lambda request, reply: (meanwhile and meanwhile.pop()(), reply)[-1]
    office.launch("ingestion")
    assert health(office).startswith("Gaps are open: 1 in `ingestion`.")
    assert_that_they_agree(office)


def test_all_is_not_well_while_the_warehouse_is_down(office):
    office.launch("payments")
    warehouse = office.world.hand.path.read_bytes()
    office.world.hand.path.write_bytes(b"not a database")
    office.launch("ingestion")
    assert health(office).startswith("The ledgers in the warehouse cannot be read")
    office.world.hand.path.write_bytes(warehouse)
    office.launch("ingestion")
    assert health(office) == "All is well."
    assert_that_they_agree(office)


def test_a_feed_that_is_overdue_for_a_load_is_alerted_once_and_shows_in_health(office, hook):
    office.launch("waste")
    for wait in (0 * HOUR, 4 * HOUR, HOUR):
        office.world.now += wait
        office.world.tick()
    assert hook.titles == ["waste is overdue: no load for over 3 hours"]
    assert ("feed_cycle is on" in hook.bodies[0], health(office).startswith("waste is stale")) == (True, True)
    office.launch("load_feeds")
    assert (hook.titles[1:], health(office)) == (["waste is loaded on time again"], "All is well.")
