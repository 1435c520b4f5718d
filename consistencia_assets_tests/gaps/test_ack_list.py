"""The acknowledgements in force are listed, and the job `ack` says what it covered."""

from datetime import date

import pytest
import yaml

from consistencia_assets.core.foreign import in_full, own_words
from consistencia_assets.tracking.layers.acknowledged import list_acknowledged
from consistencia_assets_tests.support.acknowledging import ack
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import connect, mail
from consistencia_assets_tests.support.shown import cells, on_asset
from consistencia_assets_tests.support.world import DAY, row

PRIVATE = "zzprivatezz"


def in_force(world, read=own_words):
    return [
        tuple(request.narrow_row(read).values()) for request in list_acknowledged(world.systems(), world.project.layers)
    ]


def lose(world, *keys, key="id", group_by="shop"):
    """Runs the comparison `orders`, whose copy lacks these keys. Each is in the group PRIVATE."""
    dataset = world.settings.log_table.rpartition(".")[0]
    for name, ids in (("a", ("0", *keys)), ("b", ("0",))):
        world.hand.create(f"{dataset}.{name}", "id STRING, n INT64, shop STRING")
        world.hand.insert(f"{dataset}.{name}", [{"id": one, "n": 1, "shop": PRIVATE} for one in ids])
    sides = f"source: {{table: {dataset}.a}}, target: {{table: {dataset}.b}}"
    world.declare(f"{{layers: {{}}, comparisons: {{orders: {{{sides}, key: {key}, group_by: {group_by}}}}}}}")
    world.run("orders")


def launch(world, **config):
    """The job's log, or its failure."""
    job, instance = world.definitions().resolve_job_def("ack"), world.instance()
    run = job.execute_in_process({"ops": {"ack_gaps": {"config": config}}}, instance, raise_on_error=False)
    if not run.success:
        return run.get_step_failure_events()[0].step_failure_data.user_failure_data.description
    return " ".join(entry.user_message for entry in instance.all_logs(run.run_id) if not entry.is_dagster_event)


def test_a_request_is_listed_with_what_it_still_covers_until_it_ends(either_world):
    world = either_world
    lose(world, *map(str, range(7, 14)), PRIVATE)
    assert in_force(world) == []
    last_day = world.now.date() + DAY
    ack(world, layer="orders", until=last_day)
    ack(world, "7", PRIVATE)
    ack(world, "8", undo=True)
    ack(world, layer="orders", groups=[PRIVATE])

    assert in_force(world) == [
        ("every present and later gap of 1 group in orders (1 not shown)", "ops, with no end: known"),
        ("2 gaps in orders (7 and 1 not shown)", "ops, with no end: known"),
        ("5 gaps in orders (9, 10, 11, 12, 13)", f"ops, through {last_day}: known"),
    ]
    on_the_terminal = [covers.partition(" in orders ")[2] for covers, _ in in_force(world, in_full)]
    assert on_the_terminal[:2] == [f"({PRIVATE})", f"(7, {PRIVATE})"]
    world.now += 2 * DAY
    assert len(in_force(world)) == 2


def test_a_client_is_one_acknowledgement_in_however_many_layers(world):
    world.with_healthy_invoices().log(row("lost", "A"))
    world.run()
    covered = "every present and later gap of 1 RFC in ingestion, items, source, transform (a)"
    assert launch(world, rfcs=["A"], reason="left", by="ana") == (
        f"ana acknowledged {covered}, until it is undone. Reason: left"
    )
    assert launch(world, record_keys=["lost"], reason="known", by="eva", until="2026-08-01") == (
        "eva acknowledged 1 gap in ingestion (lost), through 2026-08-01. Reason: known"
    )
    for asset in ("health", "report/faltantes_persistentes"):
        assert cells(on_asset(world, asset)["Acknowledged"], "covers", "by whom, until when and why") == [
            ("1 gap in ingestion (lost)", "eva, through 2026-08-01: known"),
            (covered, "ana, with no end: left"),
        ]
    assert launch(world, rfcs=["A"], undo=True, by="eva") == f"eva took back the acknowledgement of {covered}."
    launch(world, record_keys=["lost"], undo=True)
    assert on_asset(world, "health")["Acknowledged"] == "Nothing is acknowledged."


def test_the_log_counts_the_keys_that_it_does_not_name_and_says_why(world):
    lose(world, *map(str, range(1, 9)), PRIVATE)
    said = world.cli("ack", PRIVATE, "--reason", "known").stdout
    assert f"acknowledged 1 gap in orders ({PRIVATE})" in said
    assert "9 gaps in orders (1, 2, 3, 4, 5 and 4 more)" in launch(world, layer="orders", reason="known")
    assert "1 gap in orders (1 not shown), until it is undone. Only keys" in str(world.kept_by_dagster())
    assert PRIVATE.encode() not in world.kept_by_dagster()


@pytest.mark.slow
def test_the_launchpad_takes_a_key_without_quotes_unless_yaml_may_have_changed_it(world):
    lose(world, "2001", "1.5")
    assert "1 gap in orders (2001)" in launch(world, record_keys=[2001], reason="known")
    for changed in (1.50, False, None):
        assert "Put quotes around" in launch(world, record_keys=[changed], reason="known")
    assert "1 group in orders (1 not shown)" in launch(world, layer="orders", groups=[PRIVATE], reason="known")
    lose(world, "2001", key="[id, n]")
    assert '1 gap in orders (["2001","1"])' in launch(world, record_keys=[[2001, 1]], reason="known")


def test_a_file_is_listed_only_while_it_is_in_the_quarantine(world):
    source = "{connection: MAIL_URL, from: '*@example.com', attachment: 'merma*'}"
    feed = f"source: {source}, target: raw.merma, columns: {{sku: text, n: integer}}, key: sku"
    world.declare(f"{{layers: {{}}, feeds: {{merma: {{{feed}}}}}}}")
    mailbox = connect(world, world.enter_context(start_gmail()))
    mailbox.deliver(mail({"merma.csv": "sku,n\na,1\nb,x\n"}))
    [file] = world.project.named("merma").load(world.systems()).in_quarantine
    ack(world, file["id"])
    assert [covers for covers, _ in in_force(world)] == [f"1 quarantined file in merma ({file['id']})"]
    mailbox.deliver(mail({"merma.csv": "sku,n\na,1\nb,2\n"}))
    world.project.named("merma").load(world.systems())
    assert in_force(world) == []


def test_a_number_is_refused_if_yaml_may_have_made_it_of_another_key(world):
    changed = ("010", "12:30", "+5215512345678", "1_000", "0x1F")
    lose(world, "8", "9", "750", "5215512345678", *changed)
    for typed in changed:
        assert "Put quotes around" in launch(world, record_keys=[yaml.safe_load(typed)], reason="known")
    assert in_force(world) == []
    assert "3 gaps in orders" in launch(world, record_keys=["8", "010", 9], reason="known")


def test_so_is_a_number_in_a_key_of_several_columns_or_in_a_group(world):
    lose(world, "8", "010", key="[id, n]", group_by="id")
    for config in ({"record_keys": [[8, 1]]}, {"groups": [8]}):
        assert "Put quotes around" in launch(world, layer="orders", reason="known", **config)
    assert "1 gap in orders" in launch(world, record_keys=[["010", 1]], reason="known")
    assert "1 group in orders" in launch(world, layer="orders", groups=["8"], reason="known")


def test_an_end_that_is_no_midnight_in_the_projects_zone_is_shown_with_its_time(world):
    lose(world, "1")
    ack(world, "1", until=date(2026, 12, 31))
    declaration = (world.folder / "consistencia.yaml").read_text()
    world.declare(declaration.replace("{", "{timezone: Europe/Madrid, ", 1))
    assert in_force(world) == [("1 gap in orders (1)", "ops, until 2027-01-01 07:00 Madrid: known")]
    assert "until 2027-01-01 07:00" in world.cli("status").stdout
