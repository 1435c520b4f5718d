"""A project with no invoices goes through every command, its alerts and Dagster, and meets nobody else's words."""

import json
import re
from datetime import timedelta

import dagster as dg
from dagster._core.remote_representation.external_data import RepositorySnap

from consistencia_assets.cli.app import app
from consistencia_assets.core.english import NAMES, VALUES
from consistencia_assets.tracking.ledgers import LEDGERS
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import connect, mail
from consistencia_assets_tests.support.world import DAY, HOUR
from consistencia_assets_tests.words.restaurants import fill, open_shop, order

FEEDS = """{
            dishes: {source: {connection: SHOP_URL, table: dishes}, target: raw.dishes, key: id,
              checks: {is_priced: price > 0}},
            waste: {source: {connection: MAIL_URL, from: '*@example.com', attachment: 'waste*'}, target: raw.waste,
              columns: {kilos: integer}}}"""
# `actual` is an English word too.
SPANISH = {*NAMES, *(value for values in VALUES.values() for value in values)} - {"actual"}
SPANISH |= {"secuencia", "diagnostico", "desde", "capa", "cuadra", "aceptado", "issuedat", "dts", "ronda", "serie"}
ENDLESS = r"\b(1969|1970|2999|3000)-\d\d-\d\d"
FOREIGN = re.compile(
    rf"(?<![a-z])({'|'.join(sorted(SPANISH))})(?![a-z])|rfc|syntage|m[eé]xic|invoice|client(?!_)|pub/?sub|reindex|reprocess"
    rf"|{ENDLESS}|[áéíóúñ]",
    re.IGNORECASE,
)
# Stored tables and asset keys keep their names.
STORED_NAMES = re.compile("|".join(["faltantes_persistentes", "faltantes_historial", *(one.name for one in LEDGERS)]))
# A time in UTC, as a person would read it. What a step passes to the next has such times too, in ISO format.
IN_UTC = re.compile(r"\d \d\d:\d\d[\d:.]*( UTC|\+00:00)")
# `demo` has stories of its own, and `ui` shows the definitions and the runs, which the test reads directly.
NOT_TRIED = {"demo", "ui"}
FOR_INVOICES = ("where", "reindex")


def texts_in(value):
    """Each text and each name of an entry in a value that Dagster has serialized."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for part in value:
            yield from texts_in(part)
    elif isinstance(value, dict):
        for name, part in value.items():
            # A stored table's columns keep their names, and an alias is accepted without being shown.
            is_stored_name = name == "name" and value.get("__class__") == "TableColumn" and value.get("description")
            if not (is_stored_name or name == "field_aliases"):
                yield name
                yield from texts_in(part)


def texts_of(dagster_object):
    return texts_in(json.loads(dg.serialize_value(dagster_object)))


def test_no_screen_has_spanish_an_rfc_syntage_mexico_or_an_endless_window(world, shop, hook):
    for setting in ("elk_host", "syntage_url", "syntage_api_key"):
        del world.given[setting]
    world.serve = lambda: world
    open_shop(world, feeds=FEEDS)
    shop.execute("CREATE TABLE dishes (id int PRIMARY KEY, price int); INSERT INTO dishes VALUES (1, 5), (2, 0)")
    mailbox = connect(world, world.enter_context(start_gmail()))
    mailbox.deliver(mail({"waste.csv": "kilos,dish\n1,a\nmany,b\n"}, "kitchen@example.com"))
    (world.folder / "a.csv").write_text("id,n\n1,1\n")
    (world.folder / "b.csv").write_text("id,n\n1,2\n")
    shown, tried = {}, set()

    def command(typed, *more, exits):
        result = world.cli(*typed.split(), *more, MAIL_URL=mailbox.url)
        assert (result.returncode, "Unexpected" in result.stderr) == (exits, False), result
        shown[f"{len(shown)}. {typed}"] = (result.stdout + result.stderr).splitlines()
        tried.add(typed.split()[0])

    def launch(job, config=None):
        run_config = {"ops": {f"{job}_gaps": {"config": config}}} if config else None
        job = world.definitions().resolve_job_def(job)
        return job.execute_in_process(run_config, world.instance(), raise_on_error=False).success

    command("--help", exits=0)
    commands = {one.callback.__name__ for one in app.registered_commands} - NOT_TRIED
    for name in sorted(commands.difference(FOR_INVOICES)):
        command(f"{name} --help", exits=0)
    # Any project may declare a repair, so the help lists `reprocess`. No result may advise it, as this one has none.
    for place, lines in shown.items():
        shown[place] = [line.replace("reprocess", "") for line in lines]
    tried.clear()
    command("status", exits=2)
    command("doctor --alert", exits=0)
    command("discover SHOP_URL:public --target raw", exits=0)
    command("diff a.csv b.csv --key id", exits=1)
    command("run orders recent --feeds", exits=1)
    command("run recent --from 2026-07-01 --to 2026-07-22 --dry-run", exits=1)
    world.now += DAY
    world.hand.execute("DELETE FROM raw.dishes WHERE id = 1")
    command("run orders dishes", exits=1)
    command("ack --layer orders --reason closed --until 2026-08-01 --group", "Pizza, Etc", exits=0)
    command("status", exits=1)
    fill(world, "copied", order(1), order(2, "Pizza, Etc", total=11), order(3))
    command("verify", exits=1)
    for options in ("", "--details", "--from-last-run", "--mended", "--since 2026-07-01 --details --out report.html"):
        command(f"investigate {options}", exits=0)
    command("investigate --since 2026-07-01 --layer orders --group", "Green Fork", exits=0)
    shown["the report"] = re.sub(r"(?s)<style.*?</style>", "", (world.folder / "report.html").read_text()).splitlines()
    for mistake in ("run", "run orders --group x", "run dishes --date 2026-07-01", "ack", "ack --group x --reason r"):
        command(mistake, exits=2)
    command("ack --layer orders --group nobody --reason r", exits=2)

    command("tick", exits=0)
    assert launch("ack", {"layer": "orders", "groups": ["Green Fork"], "reason": "closed"})
    assert not launch("ack", {"reason": "of nothing"})
    # The gaps expire with their key, and then a run fails.
    declaration = world.folder / "consistencia.yaml"
    declaration.write_text(declaration.read_text().replace("key: id, window", "key: [id, restaurant], window"))
    world.now += HOUR
    command("run recent", exits=1)
    world.hand.execute("DROP TABLE shop.placed")
    command("run orders", exits=2)
    world.now += timedelta(days=3)
    command("tick", exits=0)
    command("status", exits=2)
    assert launch("check_health")
    for typed in ("where 1", "reprocess", "reindex A", "investigate --anomalies"):
        command(typed, exits=2)
        # The refusal alone may speak of invoices, since that is its reason.
        place, lines = shown.popitem()
        assert ("has a repair" if typed == "reprocess" else "invoice") in " ".join(lines)
        shown[place] = [line.replace("invoice", "") for line in lines]
    assert tried == commands

    assert {"persistent", "expired", "failed", "quarantined", "stale"} <= set(re.findall(r"\w+", " ".join(hook.bodies)))
    shown["the alerts"] = [*hook.titles, *"\n".join(hook.bodies).splitlines()]
    shown["the definitions"] = list(texts_of(RepositorySnap.from_def(world.definitions().get_repository_def())))
    instance = world.instance()
    for run in instance.get_runs():
        events = [text for event in instance.all_logs(run.run_id) for text in texts_of(event)]
        shown.setdefault(f"the job {run.job_name}", []).extend([*events, *texts_of(run)])

    found = {
        f"{place}: {text[:200]}"
        for place, texts in shown.items()
        for text in texts
        if FOREIGN.search(STORED_NAMES.sub("", text)) or IN_UTC.search(text)
    }
    assert not found, "\n".join(sorted(found))
    for place in ("the job orders", "the job check_health", "the report"):
        assert any("Buenos Aires" in text for text in shown[place]), place


def test_the_invoice_layer_that_has_no_window_shows_none_either(world):
    world.with_healthy_invoices().hand.create(world.settings.items_table, "id STRING, rfc STRING")
    printed = [world.cli(*typed.split()) for typed in ("run items --rfc HEALTHY1", "status", "investigate")]
    assert printed[0].returncode == 0, printed[0]
    [run] = world.instance().get_runs()
    texts = [text for event in world.instance().all_logs(run.run_id) for text in texts_of(event)]
    assert "all dates" in texts
    texts += [result.stdout + result.stderr for result in printed]
    assert [text for text in texts if re.search(ENDLESS, text)] == []
