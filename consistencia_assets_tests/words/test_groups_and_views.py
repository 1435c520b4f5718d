"""A comparison's groups are named with --group, and its ledgers can be read in English."""

import subprocess
import sys

import pytest

from consistencia_assets.demo.folders import INVOICES, SHOP, start_afresh
from consistencia_assets.tracking.dashboards import refresh_views
from consistencia_assets.tracking.english_views import GAPS_VIEW, QUARANTINE_VIEW, RUNS_VIEW
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import SENDER, connect, mail
from consistencia_assets_tests.support.world import DAY, HOUR, one_error, row
from consistencia_assets_tests.words.restaurants import EVENING, dataset_of, fill, open_shop, order


def acknowledged(world):
    return [gap["record_key"] for gap in world.table(GAPS_VIEW.name, "state = 'acknowledged'")]


def test_a_group_is_acknowledged_and_investigated_by_its_value_as_it_is_spelt(world):
    open_shop(world).run("orders")
    assert world.cli("ack", "--layer", "orders", "--group", "Pizza, Etc", "--reason", "closed").returncode == 0
    assert acknowledged(world) == ["2"]
    assert world.cli("ack", "--layer", "orders", "--rfc", "Pizza, Etc", "--undo").returncode == 0
    assert acknowledged(world) == []

    assert world.cli("investigate", "--group", "Green Fork", "--out", "gaps.csv").returncode == 0
    exported = (world.folder / "gaps.csv").read_text()
    assert (exported.count("Green Fork"), "Pizza" in exported) == (2, False)
    assert "No run has seen a gap in a group green fork" in one_error(world.cli("investigate", "--group", "green fork"))


def test_the_launchpad_takes_groups_under_either_name(world):
    open_shop(world).run("orders")
    job = world.definitions().resolve_job_def("ack")
    for field, group, covered in (("groups", "Pizza, Etc", ["2"]), ("rfcs", "Green Fork", ["1", "2", "3"])):
        config = {"layer": "orders", field: [group], "reason": "closed"}
        job.execute_in_process({"ops": {"ack_gaps": {"config": config}}}, world.instance())
        assert sorted(acknowledged(world)) == covered


def test_group_also_names_a_client_of_the_invoice_layers(world):
    world.with_healthy_invoices().log(row("U", "A"))
    assert world.cli("run", "ingestion", "--group", "healthy1").returncode == 0
    world.run()
    assert world.cli("ack", "--group", "A", "--reason", "left").returncode == 0
    assert acknowledged(world) == ["u"]
    assert "--rfc" in world.cli("ack", "--help").stdout


@pytest.mark.parametrize(("demo", "has_invoices"), [(SHOP, False), (INVOICES, True)])
def test_the_help_in_a_demos_folder_is_that_of_the_demo(tmp_path, demo, has_invoices):
    start_afresh(tmp_path / demo)
    command = [sys.executable, "-m", "consistencia_assets.cli", "--help"]
    assert ("reindex" in subprocess.check_output(command, cwd=tmp_path / demo, text=True)) == has_invoices


def test_the_views_give_the_gaps_and_the_runs_in_english(either_world):
    world = open_shop(either_world)
    world.run("orders")
    fill(world, "copied", order(1), order(2, "Pizza, Etc", total=11), order(3))
    world.now += DAY
    world.run("orders")
    refresh_views(world.systems(), world.project.layers)

    gaps = sorted(world.table(GAPS_VIEW.name), key=lambda gap: gap["record_key"])
    assert tuple(gaps[0]) == tuple(GAPS_VIEW.names)
    names = ("group_name", "kind", "column_names", "state", "is_open", "is_persistent", "days_seen", "evidence")
    assert [tuple(gap[name] for name in names) for gap in gaps] == [
        ("Green Fork", "missing", None, "mended", False, False, 1, "found"),
        ("Pizza, Etc", "different", "total", "open", True, True, 2, None),
        ("Green Fork", "surplus", None, "open", True, True, 2, None),
    ]
    runs = world.table(RUNS_VIEW.name)
    assert tuple(runs[0]) == tuple(RUNS_VIEW.names)
    assert {(run["result"], run["is_current"], run["window_start"], run["window_end"]) for run in runs} == {
        ("complete", True, None, None)
    }
    assert world.table(QUARANTINE_VIEW.name) == []


def test_the_view_of_runs_has_a_window_and_a_failure(world):
    open_shop(world).cli("run", "recent")
    world.hand.execute(f"DROP TABLE {dataset_of(world)}.placed")
    world.now += HOUR
    world.cli("run", "recent")
    first, second = sorted(world.table(RUNS_VIEW.name), key=lambda run: run["run_at"])
    assert (first["window_start"], first["window_end"]) == (EVENING - 30 * DAY, EVENING)
    assert (second["result"], "placed" in second["error"]) == ("failed", True)


def test_the_view_of_the_quarantine_is_there_after_a_load_alone(world):
    source = "{connection: MAIL_URL, from: '*@example.com', attachment: 'waste*'}"
    open_shop(world, feeds=f"{{waste: {{source: {source}, target: raw.waste, columns: {{kilos: integer}}}}}}")
    mailbox = connect(world, world.enter_context(start_gmail()))
    mailbox.deliver(mail({"waste.csv": "kilos,dish\n1,a\nmany,b\n"}))
    assert world.cli("run", "waste", "--load-only", MAIL_URL=mailbox.url).returncode == 1
    [record] = world.table(QUARANTINE_VIEW.name)
    assert tuple(record) == tuple(QUARANTINE_VIEW.names)
    assert [record[name] for name in ("source", "sender", "file_name", "line")] == ["waste", SENDER, "waste.csv", 3]


@pytest.mark.parametrize(
    ("declared", "systems"),
    [
        ("{layers: {}, comparisons: {a: {source: {table: s.a}, target: {table: s.b}, key: id}}}", []),
        ("{layers: {}, comparisons: {a: {source: {table: s.a}, target: {index: b}, key: id}}}", ["elasticsearch"]),
        ("layers: {ingestion: }", ["elasticsearch", "pubsub", "syntage"]),
    ],
)
def test_the_ui_offers_only_the_resources_of_the_systems_in_use(world, declared, systems):
    world.declare(declared)
    offered = {name.removeprefix("consistencia_") for name in world.definitions().resources}
    assert offered == {"consistencia", "warehouse", "postgres", *systems}
