"""Whatever changes the state brings the pages of `health`, of the gaps and of the layers up to date."""

import re

import dagster as dg
import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.defs.state import refresh
from consistencia_assets.defs.state.pages import Pages
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets_tests.state.actions import WINDOW
from consistencia_assets_tests.state.office import DECLARED, payment
from consistencia_assets_tests.state.screens import HEALTH, OPEN, assert_that_they_agree, checks, layer_states, page
from consistencia_assets_tests.support.mail import mail
from consistencia_assets_tests.support.world import DAY, HOUR, one_error, row

PAYMENTS = ("consistencia/payments", "nothing_differs")
NOTHING = "Nothing recorded needs attention."


def health(office):
    """Its text, without the last sentence if that names the layers that have not run."""
    return re.sub(r" \d layers? ha(s|ve) had no current run: .*", "", page(office, HEALTH)["1. Result"])


@pytest.mark.slow
def test_an_acknowledgement_its_undoing_its_end_and_a_repair_each_show_at_once(office):
    office.world.given["alert_min"] = 2
    office.fill("b", office.payments[2:])

    def after(job, **config):
        assert office.launch(job, **config).success
        counts = page(office, OPEN)
        return health(office)[:41], counts["abiertos"], counts["aceptados"], checks(office)[PAYMENTS].passed

    urgent = ("Gaps are open: 2 in `payments`. Urgent. N", 2, 0, False)
    acknowledged = (f"{NOTHING} 2 gaps ", 2, 2, True)
    assert after("payments") == urgent
    assert after("ack", layer="payments", reason="known") == acknowledged
    assert after("ack", layer="payments", undo=True) == urgent
    assert after("ack", layer="payments", reason="known", until=office.day()) == acknowledged
    office.world.now += 20 * HOUR
    assert after("check_health") == urgent
    office.fill("b", office.payments)
    assert after("verify") == (NOTHING, 0, 0, True)


@pytest.mark.slow
def test_a_result_starts_with_how_its_gaps_have_changed_since_its_run(office):
    key = dg.AssetKey(["consistencia", "payments"])

    def latest():
        return {name: entry.value for name, entry in Pages(office.instance).shown_metadata(key).items()}

    def materializations():
        return len(office.instance.fetch_materializations(key, 10).records)

    office.fill("b", office.payments[2:])
    office.launch("payments")
    of_the_run = latest()

    def after(job, **config):
        assert office.launch(job, **config).success
        shown = latest()
        assert (shown.keys(), materializations()) == (of_the_run.keys(), 1)
        assert shown["1. Result"].endswith(of_the_run["1. Result"])
        return shown["1. Result"].removesuffix(of_the_run["1. Result"]).removesuffix(" The run's result was: ")

    acknowledged = "Since this run, the gaps have changed. Now: 0 open gaps, 2 acknowledged."
    assert after("ack", layer="payments", reason="known") == acknowledged
    assert after("ack", layer="payments", undo=True) == ""
    office.fill("b", office.payments)
    assert after("verify") == "Since this run, 2 gaps have been closed. Now: 0 open gaps."
    office.launch("payments")
    assert "Since this run" not in latest()["1. Result"]


@pytest.mark.slow
def test_once_every_open_gap_is_sent_the_next_step_is_verify(office):
    def said():
        shown = checks(office).values()
        return " ".join(one.description for one in shown if one.asset_key.path[-1].endswith("_summary"))

    office.world.start_pipeline().start()
    office.world.log(row("U", "HEALTHY1"))
    office.launch("ingestion")
    office.world.now += DAY
    office.launch("ingestion")
    assert "Next: launch the job `reprocess`" in said()
    assert office.launch("reprocess", publish=True, canary_wait=0.0).success
    assert "Next: launch the job `verify`, since they have all been sent" in said()
    assert "Next: launch the job `reprocess`" not in said()


@pytest.mark.slow
def test_a_dry_run_that_finds_differences_passes_no_check_on_them_and_leaves_the_state(office):
    office.launch("payments")
    office.fill("b", office.payments[3:])
    dry_run = office.launch("payments", dry_run=True)
    [own] = [check for check in dry_run.get_asset_check_evaluations() if check.check_name == "nothing_differs"]
    assert (own.passed, "had 3 findings, and recorded nothing" in own.description) == (False, True)
    shown = checks(office)[PAYMENTS]
    assert (shown.passed, shown.severity.value, shown.description) == (False, "WARN", own.description)
    assert health(office) == f"{NOTHING} A dry run has found differences that no run has recorded yet, in `payments`."
    office.launch("payments")
    assert "dry run" not in checks(office)[PAYMENTS].description + health(office)


@pytest.mark.slow
def test_what_a_dry_run_found_stands_until_one_of_the_same_scope_finds_nothing(office):
    office.launch("payments")
    office.fill("b", office.payments[3:])
    office.launch("payments", dry_run=True)
    office.fill("b", office.payments)
    for config in (WINDOW, {**WINDOW, "dry_run": True}):
        assert office.launch("payments", **config).success
        assert not checks(office)[PAYMENTS].passed
    assert_that_they_agree(office)
    office.launch("payments", dry_run=True)
    assert (checks(office)[PAYMENTS].passed, health(office)) == (True, NOTHING)


@pytest.mark.parametrize(
    "parts",
    [
        ["state.refresh.metadata_by_view"],
        ["state.refresh._refresh_layer", "assets.health.read_verdicts", "assets.health.checks.gaps_metadata"],
    ],
)
def test_health_shows_new_gaps_whatever_else_cannot_be_read(office, monkeypatch, parts):
    def fail(*_):
        raise SystemFault("warehouse", "A query failed.")

    office.launch("payments")
    office.fill("b", office.payments[3:])
    for part in parts:
        monkeypatch.setattr(f"consistencia_assets.defs.{part}", fail)
    office.launch("payments")
    assert health(office).startswith("Gaps are open: 3 in `payments`.")
    assert not checks(office)[HEALTH, "no_open_gap"].passed


@pytest.mark.slow
def test_all_is_well_only_once_every_layer_has_run_and_none_has_an_rfc_that_is_too_large(office, monkeypatch):
    for job in ("ingestion", "payments"):
        office.launch(job)
    assert page(office, HEALTH)["1. Result"] == f"{NOTHING} 2 layers have had no current run: `items`, `waste`."
    office.launch("waste")
    office.launch("items", rfcs=["HEALTHY1"])
    assert health(office) == "All is well."
    monkeypatch.setattr(Layer, "too_large", lambda layer, _: ["HUGE1"] if layer.name == "items" else [])
    office.launch("check_health")
    assert health(office) == "RFCs are not checked, since too large for `max_requests`: 1 in `items`."
    assert layer_states(office)["items"] == "partly too large"


def test_the_view_that_a_checks_query_names_is_made_if_an_earlier_release_did_not(office):
    office.fill("b", office.payments[3:])
    office.launch("payments")
    office.world.hand.execute("DROP VIEW report.consistencia_gaps")
    office.launch("check_health")
    assert len(office.world.table("consistencia_gaps")) == 3


@pytest.mark.slow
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
    assert (checks(office)[PAYMENTS].passed, health(office)) == (True, NOTHING)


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
    assert "1 row of 1 file is in quarantine." in office.status().stdout
    office.launch("ack", layer="waste", reason="known")
    assert health(office) == f"{NOTHING} 1 quarantined file is acknowledged."
    assert checks(office)["raw/waste", "nothing_newly_quarantined"].passed


@pytest.mark.slow
def test_status_keeps_an_acknowledged_rfc_in_its_column_and_says_when_a_whole_file_is_quarantined(office):
    office.mailbox.deliver(mail({"waste2.csv": "pounds\n2\n"}))
    for job in ("waste", "ingestion"):
        office.launch(job)
    office.launch("ack", rfcs=["HEALTHY1"], reason="left", by="ana")
    told = office.status().stdout
    assert re.search(r"  1 file is in quarantine\.", told)
    assert re.search(r"^ana +no end +every present and later gap of 1 RFC in ingestion", told, re.MULTILINE)


def test_the_count_of_acknowledged_gaps_is_labelled_as_gaps(office):
    office.world.declare(DECLARED.replace("{ingestion: {}, items: {}}", "{}"))
    office.launch("payments")
    assert page(office, OPEN)["acknowledged_gaps"] == 0


@pytest.mark.slow
def test_health_names_rows_with_no_key_and_the_other_checks_that_fail(office):
    office.world.log(row(None, "HEALTHY1"))
    office.mailbox.deliver(mail({"waste2.csv": "kilos\n-1\n"}))
    for job in ("ingestion", "load_feeds"):
        office.launch(job)
    assert health(office) == (
        "Urgent, and with the next step on its own page: the check `nothing_newly_quarantined` of `ingestion`."
        " Only a warning: the check `positive` of `waste`."
    )
    assert (layer_states(office)["ingestion"], layer_states(office)["waste"]) == ("urgent", "a check fails")
    told = office.status()
    assert "Urgent: the check nothing_newly_quarantined fails." in told.stdout
    assert (told.returncode, checks(office)[HEALTH, "no_other_urgent_check"].passed) == (0, False)
    assert_that_they_agree(office)
    office.fill("b", [*office.payments, payment(None)])
    office.launch("payments")
    assert "Rows have no key, and cannot be compared: 1 in `payments`." in health(office)


def test_after_loads_alone_it_says_that_a_proof_is_all_that_is_needed(office):
    office.launch("load_feeds")
    said = "waste has loaded, and only needs a proof"
    assert (said in one_error(office.status()), said in health(office)) == (True, True)
    assert "Start with the job `waste`" in health(office)


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_run_that_began_before_another_and_ends_after_it_has_the_last_word(office):
    office.world.log(row("U", "HEALTHY1"))
    office.launch("ingestion")
    office.world.log(row("V", "HEALTHY1"))
    meanwhile = [lambda: office.world.start("ack", "--layer", "ingestion", "--reason", "known").wait()]
    office.world.elk_fault = lambda request, reply: (meanwhile and meanwhile.pop()(), reply)[-1]
    office.launch("ingestion")
    assert health(office).startswith("Gaps are open: 1 in `ingestion`.")
    assert_that_they_agree(office)


@pytest.mark.slow
def test_all_is_not_well_while_the_warehouse_is_down(office):
    office.launch("payments")
    warehouse = office.world.hand.path.read_bytes()
    office.world.hand.path.write_bytes(b"not a database")
    office.launch("ingestion")
    assert health(office).startswith("The ledgers in the warehouse cannot be read")
    office.world.hand.path.write_bytes(warehouse)
    office.launch("ingestion")
    assert health(office) == NOTHING
    assert_that_they_agree(office)


def test_a_feed_that_is_overdue_for_a_load_is_alerted_once_and_shows_in_health(office, hook):
    office.launch("waste")
    for wait in (0 * HOUR, 4 * HOUR, HOUR):
        office.world.now += wait
        office.world.tick()
    assert hook.titles == ["waste is overdue: no load for over 3 hours"]
    assert ("feed_cycle is on" in hook.bodies[0], health(office).startswith("waste is stale")) == (True, True)
    office.launch("load_feeds")
    assert (hook.titles[1:], health(office)) == (["waste is loaded on time again"], NOTHING)
