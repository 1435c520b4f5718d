"""A mistake is refused and changes nothing, and an asset's own button gives a new result."""

import dagster as dg
import pytest

from consistencia_assets.defs.runs.failures import cause_of_failure
from consistencia_assets_tests.state import screens
from consistencia_assets_tests.state.actions import WRONG_YEAR
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import DAY, HOUR, RUNS, row

ITEMS = "report/items_source_consistency_summary"


def everything(office):
    shown = {key: check if isinstance(check, str) else check.passed for key, check in screens.checks(office).items()}
    ledgers = office.world.row_counts(), len(office.world.table(RUNS))
    return screens.status(office), shown, screens.red_assets(office), ledgers


@pytest.mark.slow
def test_a_wrong_year_or_an_unknown_rfc_is_refused_and_changes_nothing(office, hook, subtests):
    for job, config in (("ingestion", {}), ("payments", {}), ("items", {"rfcs": ["HEALTHY1"]})):
        office.launch(job, **config)
    before = everything(office)
    for job, config, said in (
        ("ingestion", WRONG_YEAR, "The log is empty from 2016-07-01"),
        ("ingestion", {**WRONG_YEAR, "dry_run": True}, "Are those the right dates?"),
        ("payments", WRONG_YEAR, "Neither side has a row from 2016-07-01"),
        ("items", {"rfcs": ["HEALTHY1", "HEALTHY22"]}, "has the RFC healthy22. The nearest is healthy2."),
    ):
        with subtests.test(said):
            result = office.launch(job, **config)
            assert said in cause_of_failure(result.all_events)
            assert office.instance.get_run_by_id(result.run_id).status == dg.DagsterRunStatus.CANCELED
            assert (everything(office), hook.titles) == (before, [])


def test_an_empty_source_in_a_picked_partition_is_a_failure_and_no_mistake(office):
    result = office.launch("ingestion", days_ago=150)
    assert "so nothing can be compared with it" in cause_of_failure(result.all_events)
    assert office.instance.get_run_by_id(result.run_id).status == dg.DagsterRunStatus.FAILURE
    assert [run["resultado"] for run in office.world.table(RUNS)] == ["fallido"]


@pytest.mark.slow
def test_only_a_run_that_stands_for_a_partition_turns_it_red_when_it_fails(office):
    office.launch("ingestion")
    office.world.elk_fault = lambda request, reply: Reply.of({}, 401)
    for config in ({"dry_run": True}, {"rfcs": ["HEALTHY1"]}):
        assert "401" in cause_of_failure(office.launch("ingestion", **config).all_events)
        assert screens.red_assets(office) == set()
    office.launch("ingestion")
    assert (screens.SUMMARY, office.day()) in screens.red_assets(office)


def test_the_gaps_own_button_is_refused_before_any_run(office):
    assert "No run has been published yet" in cause_of_failure(office.materialize(screens.OPEN).all_events)
    assert screens.red_assets(office) == set()


@pytest.mark.slow
def test_the_button_on_a_summarys_page_gives_a_new_result(office):
    office.launch("ingestion")
    office.world.log(row("U", "HEALTHY1"))
    assert office.materialize(screens.SUMMARY).success
    assert (screens.page(office, screens.SUMMARY)["faltantes_uuid"], screens.red_assets(office)) == (1, set())
    assert [key for key, check in screens.checks(office).items() if isinstance(check, str)] == []
    screens.assert_that_they_agree(office)


def test_it_does_so_before_todays_partition_is_due(office):
    office.world.now += DAY - 7 * HOUR
    assert office.materialize(screens.SUMMARY).success
    assert screens.status(office)[0] == 0


@pytest.mark.slow
def test_for_items_it_looks_again_at_the_rfcs_of_the_last_run(office):
    assert "needs the RFCs" in cause_of_failure(office.materialize(ITEMS).all_events)
    office.launch("items", rfcs=["HEALTHY1"])
    office.world.hand.create(office.world.settings.items_table, "id STRING, rfc STRING")
    assert office.materialize(ITEMS).success
    assert (screens.status(office)[1]["layers"]["items"]["open_gaps"], screens.red_assets(office)) == (1, set())
