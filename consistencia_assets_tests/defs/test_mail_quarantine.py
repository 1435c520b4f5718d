"""A quarantined file stays in view on the terminal and in Dagster until it is replaced or acknowledged."""

import json
import re

import dagster as dg
import pytest

from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import connect, mail


@pytest.mark.slow
def test_it_is_alerted_once_with_its_sender_and_shown_until_it_is_acknowledged(world, hook):
    source = "{connection: MAIL_URL, from: '*@example.com', attachment: 'merma*'}"
    world.declare(
        f"{{layers: {{}}, feeds: {{merma: {{source: {source}, target: raw.merma, columns: {{n: integer}}}}}}}}"
    )
    mailbox = connect(world, world.enter_context(start_gmail()))
    mailbox.deliver(mail({"merma.csv": "n,sku\n1,a\nn/a,b\n"}), mail({"merma2.csv": "x"}, "sur@example.com"))

    def cli(*arguments):
        return world.cli(*arguments, MAIL_URL=mailbox.url)

    def in_view():
        load, check = cli("run", "merma", "--load-only", "--json"), "nothing_newly_quarantined"
        key = dg.AssetCheckKey(dg.AssetKey(["raw", "merma"]), check)
        [latest] = world.instance().event_log_storage.get_asset_check_execution_history(key, limit=1)
        return load.returncode, json.loads(load.stdout)["quarantined"], latest.evaluation.passed

    assert re.search(r"(?m)^ok +merma", cli("doctor").stdout)
    proof, status = cli("run", "merma"), cli("status", "--json")
    assert (proof.returncode, "merma2.csv" in proof.stdout, status.returncode) == (1, True, 1)
    assert in_view() == (1, 2, False)
    assert hook.titles == ["merma: 2 records newly quarantined"]
    assert "1 from sur\N{FULLWIDTH COMMERCIAL AT}example.com with an attachment: it has no column n" in hook.bodies[0]

    first, second = (file["id"] for file in json.loads(status.stdout)["quarantine"]["merma"])
    assert "acknowledged 1 quarantined file in merma" in cli("ack", first, "--reason", "known").stdout
    status = cli("status")
    assert (status.returncode, second in status.stdout, "known" in status.stdout) == (1, True, True)
    assert cli("ack", "--layer", "merma", "--reason", "known").returncode == 0
    assert (in_view(), cli("status").returncode) == ((0, 0, True), 0)
    assert cli("ack", second, "--undo").returncode == 0
    assert (cli("status").returncode, len(hook.titles)) == (1, 1)


@pytest.mark.slow
def test_no_command_gives_the_all_clear_while_a_row_is_in_the_quarantine(world):
    source = "{connection: MAIL_URL, from: '*@example.com', attachment: 'waste*'}"
    world.declare(
        f"{{layers: {{}}, feeds: {{waste: {{source: {source}, target: raw.waste, columns: {{n: integer}}}}}}}}"
    )
    mailbox = connect(world, world.enter_context(start_gmail()))
    mailbox.deliver(mail({"waste.csv": "n,sku\n1,a\nn/a,b\n"}))

    def said(command, exits=0):
        result = world.cli(*command.split(), MAIL_URL=mailbox.url)
        assert result.returncode == exits, result.stderr
        return " ".join((result.stdout + result.stderr).split())

    [file] = json.loads(said("run waste --json", exits=1))["loaded"]["in_quarantine"]
    named = f"The quarantine of waste has 1 row or whole file, which the copy lacks: see the file {file['id']}."
    assert named in said("verify", exits=1)
    assert named in said("ack mistyped --reason known", exits=2)
    investigated, dry_run = said("investigate"), said("run waste --dry-run", exits=1)
    assert (investigated.startswith(named), "ask for corrected files" in investigated) == (True, True)
    assert ("no run mends" in dry_run, "mends the copy" in dry_run) == (True, False)
    report = said("investigate --since 2026-07-01")
    assert ("The copy of waste lacks 1 row" in report, "found nothing" in report) == (True, False)
    assert "sigue en cuarentena" in said("investigate --since 2026-07-01 --lang es")

    said(f"ack {file['id']} --reason known")
    assert "quarantine" not in said("verify")
    assert "found nothing" in said("investigate --since 2026-07-01")
