"""Each system fails with a marker where data or a secret would be. No alert and nothing that Dagster stores has it."""

import json
import os
import socket
from unittest.mock import patch

import dagster as dg
import grpc
import httpx
import pytest
from openpyxl import Workbook

from consistencia_assets.core.errors import Refused
from consistencia_assets.defs.display.closing_log import ClosingLog
from consistencia_assets.systems.cassandra.url import parse_url
from consistencia_assets.tracking.alerts.outbox import Outbox
from consistencia_assets.tracking.layers.verify import Verified
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets_tests.support import gmail
from consistencia_assets_tests.support.bigquery_emulator import refusal
from consistencia_assets_tests.support.cassandra import Keyspace, StandIn
from consistencia_assets_tests.support.cassandra_wire import CqlError
from consistencia_assets_tests.support.dovecot import ImapMailbox
from consistencia_assets_tests.support.mail import SENDER, connect, mail
from consistencia_assets_tests.support.servers import Reply, serve
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import RUNS, World, row

# Data reaches the terminal and the ledger, and a secret does not. Neither has a digit, which alerts may drop.
DATA, SECRET = "zzdatazz", "zzsecretzz"
SEE_STATUS = "consistencia status shows the whole text"


def assert_nothing_leaked(world, hook, *markers):
    sent = b"".join(request.body for request in hook.requests)
    for where, content in {"an alert": sent, "Dagster": world.kept_by_dagster()}.items():
        for marker in (DATA, SECRET, *markers):
            start = content.find(marker.encode())
            assert start < 0, f"{where} has {content[max(0, start - 200) : start + 50]}"


def line_of(name, result):
    """The error of one of the comparisons or feeds of a command."""
    [line] = [line for line in result.stderr.splitlines() if line.startswith(f"Error: {name}: ")]
    return line


def comparing(world, **sources):
    world.hand.create("raw.people", "id STRING, n INT64")
    world.hand.insert("raw.people", [{"id": "a", "n": 1}])
    declared = {
        name: {"source": side, "target": {"table": "raw.people"}, "key": "id"} for name, side in sources.items()
    }
    world.declare(json.dumps({"layers": {}, "comparisons": declared}))


def feeding(world, more=(), **sources):
    declared = {name: {"source": side, "target": f"raw.{name}", **dict(more)} for name, side in sources.items()}
    world.declare(json.dumps({"layers": {}, "feeds": declared}))


def launch(world, job, config=None):
    """As the launchpad or a schedule does."""
    job = world.definitions().resolve_job_def(job)
    return job.execute_in_process(config, world.instance(), raise_on_error=False)


def test_a_file_that_lost_its_header_and_a_cast_in_the_warehouse(world, hook):
    (world.folder / "twice.csv").write_text(f"a,{DATA} 1,{DATA} 1\nb,x,y\n")
    (world.folder / "near.csv").write_text(f"a,{DATA}x\nb,x\n")
    world.hand.create("raw.texts", "id STRING, n INT64")
    world.hand.insert("raw.texts", [{"id": DATA, "n": 1}])
    cast = {"table": "raw.texts", "where": "CAST(id AS INT64) > 0"}
    comparing(world, twice={"file": "twice.csv"}, near={"file": "near.csv"}, cast=cast)
    result = world.cli("run", "twice", "near", "cast")
    assert_nothing_leaked(world, hook)
    assert all(DATA in line_of(name, result) for name in ("twice", "near", "cast"))
    assert "twice.csv has no column id. Check that it has its header" in hook.bodies[0]
    assert "DuckDB failed: ConversionException" in hook.bodies[2]
    assert all(SEE_STATUS in body for body in hook.bodies)
    assert [DATA in run["error"] for run in world.table(RUNS)] == [True] * 3
    assert world.cli("status").stderr.count(DATA) == 3

    assert launch(world, "check_health").success
    world.tick()
    assert_nothing_leaked(world, hook)


@pytest.mark.slow
def test_the_names_of_a_workbooks_sheets(world, hook):
    book = Workbook()
    for sheet in (book.active, book.create_sheet(DATA)):
        sheet.append(["id", "n"])
    book[DATA].append(["a", "#N/A"])
    book.save(world.folder / "two.xlsx")
    book.worksheets[0].sheet_state = "hidden"
    book.active = 1
    book.save(world.folder / "one.xlsx")
    absent = {"file": "two.xlsx", "sheet": "absent"}
    comparing(world, two={"file": "two.xlsx"}, one={"file": "one.xlsx"}, absent=absent)
    result = world.cli("run", "two", "one", "absent")
    assert_nothing_leaked(world, hook)
    assert all(DATA in line_of(name, result) for name in ("two", "one", "absent"))


def test_postgresql(world, shop, hook):
    shop.execute(f"""
        CREATE TABLE people AS SELECT 1 AS id, 1985 AS y, '{DATA}' AS note;
        CREATE VIEW birthdays AS SELECT id, make_date(y, 2, 31) AS born FROM people;
        CREATE FUNCTION refuse(note text) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE ''no %'', note; END';
        CREATE VIEW raising AS SELECT id, refuse(note) AS n FROM people
    """)
    place = f"127.0.0.1:{shop.port}"
    urls = {
        "TAIL_URL": f"postgresql://{place}/{shop.name}?user=reader&password=ab&{SECRET}=",
        "BARE_URL": f"postgresql://{place}/{shop.name}?user=reader&password=ab&{SECRET}",
        "WRONG_URL": shop.url(password=SECRET),
    }
    world.given["connections"] |= urls
    sides = {name: {"connection": "SHOP_URL", "table": name} for name in ("birthdays", "raising")}
    sides |= {name.lower(): {"connection": name, "table": "people"} for name in urls}
    feeding(world, {"key": "id"}, **sides)
    result = world.cli("run", "--feeds", "--load-only", **urls)
    assert_nothing_leaked(world, hook, "1985-02-31")
    assert ("1985-02-31" in line_of("birthdays", result), DATA in line_of("raising", result)) == (True, True)
    assert "write it as %26" in line_of("tail_url", result)
    [body] = hook.bodies
    assert "SHOP_URL:birthdays: a cast or a function fails on a value (SQLSTATE 22008)" in body
    assert "WRONG_URL:people: the server refused the user or the password" in body
    status = world.cli("status", **urls)
    assert "1985-02-31" in status.stderr
    assert SECRET not in f"{result} {status} {world.table(RUNS)}"


def test_a_password_with_an_at_sign_is_not_dialled_as_a_host(world):
    url = "postgresql://127.0.0.1:9?password=ab@127.0.0.1:9"
    (world.folder / "a.csv").write_text("id\n1\n")
    assert "percent-encode" in world.cli("diff", "SHOP_URL:people", "a.csv", "--key", "id", SHOP_URL=url).stderr


def test_cassandra(world, hook):
    crm = Keyspace(world, server := world.enter_context(StandIn()))
    codes = {"invalid": 0x2200, "syntax": 0x2000, "denied": 0x2100}

    def refuse(parameters):
        [code] = [codes[table] for table in codes if table in server.reads[-1][1]]
        raise CqlError(f"Cannot read {DATA}", code)

    for table in codes:
        crm.create(table, "id text", "id")
    server.before_read = refuse
    world.given["connections"]["WRONG_URL"] = wrong = server.url(f"{DATA}:{SECRET}@")
    sides = {table: {"connection": "CRM_URL", "table": f"{crm.name}.{table}"} for table in codes}
    feeding(world, {"key": "id"}, **sides, wrong=sides["denied"] | {"connection": "WRONG_URL"})
    result = world.cli("run", "--feeds", "--load-only", CRM_URL=crm.url, WRONG_URL=wrong)
    assert_nothing_leaked(world, hook)
    assert all(DATA in line_of(name, result) for name in ("invalid", "syntax", "denied", "wrong"))
    assert SECRET not in f"{result} {world.table(RUNS)}"
    assert all(kind in hook.bodies[0] for kind in ("InvalidRequest", "Unauthorized", "AuthenticationFailed"))


def test_a_cassandra_password_leaves_the_machine_unencrypted_only_if_the_url_says_so():
    with patch.object(socket, "getaddrinfo", side_effect=AssertionError("It dialled.")):
        for hosts in ("db.example.com", "127.0.0.1,db.example.com"):
            with pytest.raises(Refused, match="CRM_URL would send its password unencrypted") as refused:
                parse_url(f"cassandra://reader:{SECRET}@{hosts}/crm", "CRM_URL")
            assert SECRET not in str(refused.value)
        for allowed in ("r:p@db.example.com?tls=false", "r:p@db.example.com?tls=true", "db.example.com", "r:p@[::1]"):
            parse_url(f"cassandra://{allowed}", "CRM_URL")


def test_mail(world, hook):
    mailbox = connect(world, world.enter_context(gmail.start_gmail()))
    files = {f"merma {DATA}.csv": f"sku,n,{DATA}\na,1,\nb,{DATA},\n", f"merma {DATA}.xlsx": b"PK\x03\x04"}
    mailbox.deliver(mail(files, name=DATA))
    side = {"connection": "MAIL_URL", "from": [SENDER], "attachment": "merma*"}
    feeding(world, {"columns": {"sku": "text", "n": "integer"}}, merma=side)
    quarantined = world.cli("run", "merma", MAIL_URL=mailbox.url)
    mailbox.fault = lambda request, reply: gmail.error(403, f"Not for {DATA}")
    refused = world.cli("run", "merma", "--load-only", MAIL_URL=mailbox.url)
    assert_nothing_leaked(world, hook)
    assert (f"merma {DATA}.csv" in quarantined.stdout, DATA in refused.stderr) == (True, True)
    assert f"not declared or mapped): {DATA}." in " ".join(quarantined.stdout.split())
    assert "an attachment: n is not a whole number" in hook.bodies[0]
    assert "HTTP 403" in hook.bodies[1]


def test_an_oauth_server(world, hook, dovecot):
    url = ImapMailbox(dovecot).url_with_oauth(SECRET)
    dovecot.tokens.faults = [Reply.of({"error": DATA, "error_description": f"{DATA} {SECRET}"}, 400)]
    world.given["connections"] = {"MAIL_URL": url}
    side = {"connection": "MAIL_URL", "from": [SENDER], "attachment": "merma*"}
    feeding(world, {"columns": {"sku": "text"}}, merma=side)
    result = world.cli("run", "merma", "--load-only", MAIL_URL=url)
    assert_nothing_leaked(world, hook)
    assert (DATA in result.stderr, SECRET in f"{result} {world.table(RUNS)}") == (True, False)
    assert "Cannot get an OAuth token for MAIL_URL" in hook.bodies[0]


def test_the_index(world, hook):
    world.with_healthy_invoices().serve()
    world.given |= {"elk_username": "reader", "elk_password": SECRET}
    replies = [
        Reply.of({"error": {"type": "query_shard_exception", "reason": f"{DATA} {SECRET}"}}, 400),
        Reply.of({"error": {"type": f"{DATA} {SECRET}"}}, 409),
    ]
    for reply in replies:
        world.elk_fault = lambda request, _, reply=reply: reply
        result = world.cli("run", "ingestion")
        assert (DATA in result.stderr, SECRET in result.stderr) == (True, False)
    assert_nothing_leaked(world, hook)
    assert "answered 400. query_shard_exception" in hook.bodies[0]


@pytest.mark.slow
def test_a_document_of_the_index(world, hook, real_indices):
    real_indices.create("-people", mappings={"properties": {"n": {"type": "date", "ignore_malformed": True}}})
    real_indices.write_source(DATA, {"id": "a", "n": "soon"}, suffix="-people")
    comparing(world, people={"index": f"{real_indices.shared}-people"})
    world.hand.create("raw.people", "id STRING, n TIMESTAMP, issuedat TIMESTAMP")
    result = world.cli("run", "people")
    assert_nothing_leaked(world, hook)
    assert DATA in result.stderr


def test_syntage(world, hook):
    world.with_healthy_invoices().deliver(row("a", "A"), row("b", "B"))
    elsewhere = {"hydra:member": [{"id": "x"}], "hydra:view": {"hydra:next": f"https://{DATA}.invalid/"}}
    replies = {"A": httpx.Response(400, headers={"X-Request-ID": DATA}), "B": httpx.Response(200, json=elsewhere)}
    listings = {f"/taxpayers/{rfc}/invoices": reply for rfc, reply in replies.items()}
    world.given["syntage_route"] = "taxpayers"
    world.syntage_fault = lambda request: listings.get(request.url.path)
    assert DATA in world.cli("run", "source").stdout
    world.syntage_fault = lambda request: httpx.Response(401, headers={"X-Request-ID": DATA})
    assert DATA in world.cli("run", "source").stderr
    assert_nothing_leaked(world, hook)
    assert "a: HTTP 400" in hook.bodies[0]
    status = world.cli("status").stderr
    assert f"could not compare a: HTTP 400 (request id {DATA})" in status
    assert f"with 401 (request id {DATA})" in status


def test_pubsub_in_a_job_that_nobody_watches(world, hook):
    world.with_healthy_invoices().log(row("lost", "A"))
    world.run()
    world.start_pipeline().topic_refusal = (grpc.StatusCode.INVALID_ARGUMENT, DATA)
    assert not launch(world, "reprocess", {"ops": {"reprocess_gaps": {"config": {"publish": True}}}}).success
    assert_nothing_leaked(world, hook)
    assert f"Pub/Sub failed: InvalidArgument. The command {SEE_STATUS}" in hook.bodies[-1]
    assert DATA in world.cli("status").stderr


def test_bigquery(tmp_path):
    with World(tmp_path) as world, serve(lambda request: refusal(400, "invalidQuery", f"Cannot cast {DATA}")) as url:
        hook = Webhook(world)
        comparing(world, people={"table": "raw.others"})
        world.given |= {"alert_urls": hook.url, "gcp_project_id": "made-up", "bigquery_emulator_host": url}
        assert DATA in world.cli("run", "people").stderr
        assert_nothing_leaked(world, hook)
        assert "BigQuery failed: invalidQuery" in hook.bodies[0]


def test_an_unexpected_error_in_a_step_after_a_step_or_in_a_sensor(world, hook):
    def fail(*arguments, **options):
        try:
            raise KeyError(DATA)
        except KeyError as error:
            raise ValueError(f"{DATA} {SECRET}") from error

    world.given["syntage_api_key"] = SECRET
    world.with_healthy_invoices().run()
    with patch.object(ClosingLog, "result", fail):
        assert not launch(world, "check_health").success
    with patch.object(Verified, "lines", fail):
        assert f"Unexpected ValueError: {DATA} ***" in world.cli("verify").stderr
    with patch.object(DuckDBWarehouse, "rows", fail):
        # The alert at the run's end fails in the same way.
        assert not launch(world, "verify").success
        with pytest.raises(Exception, match="Unexpected ValueError") as raised:
            world.tick()
    assert (DATA in str(raised.value), raised.value.__context__, raised.value.__cause__) == (False, None, None)
    world.tick()
    assert_nothing_leaked(world, hook)
    assert "Unexpected ValueError." in "".join(hook.bodies)
    assert f"Unexpected ValueError: {DATA} ***" in world.cli("status").stderr


def test_what_a_library_prints_in_a_step_is_not_captured(world, tmp_path, capfd):
    def print_a_notice(warehouse):
        os.write(2, DATA.encode())
        return 0

    with patch.object(DuckDBWarehouse, "drop_expired_work", print_a_notice):
        assert launch(world, "housekeeping").success
    os.write(2, b"afterwards")
    printed = capfd.readouterr().err
    assert (DATA in printed, "afterwards" in printed) == (False, True)


def test_the_keys_that_ack_is_given_or_suggests(world, hook):
    (world.folder / "people.csv").write_text(f"id,n\na,1\n{DATA}@example.com,2\n")
    comparing(world, people={"file": "people.csv"})
    world.declare((world.folder / "consistencia.yaml").read_text().replace("people.csv", f"{world.folder}/people.csv"))
    world.run("people")
    mistyped = {"record_keys": [f"{DATA[:-1]}@example.com"], "reason": "known"}
    assert not launch(world, "ack", {"ops": {"ack_gaps": {"config": mistyped}}}).success
    assert f"The nearest is {DATA}@" in world.cli("ack", *mistyped["record_keys"], "--reason", "known").stderr
    assert world.cli("ack", f"{DATA}@example.com", "--reason", "known").returncode == 0
    assert [gap["estado"] for gap in world.gaps()] == ["aceptado"]
    assert_nothing_leaked(world, hook)


def test_what_an_earlier_release_stored_is_not_passed_on(world, hook):
    world.with_healthy_invoices().run("source")
    details = {
        "newly_quarantined": [{"source": "merma", "error": f"{DATA}.csv: it is empty.", "records": 1}],
        "not_compared": [{"rfc": "a", "estado": "error", "error": f"HTTP 500 ({DATA})", "was_compared": True}],
    }
    # The sensor leaves a run that has only just ended to alert for itself.
    ledger = f"{world.settings.report_dataset}.{RUNS}"
    world.hand.execute(f"UPDATE {ledger} SET recorded_at = TIMESTAMP_SUB(recorded_at, INTERVAL 1 HOUR) WHERE TRUE")
    [run] = world.table(RUNS)
    failure = {"layer": "ingestion", "resultado": "fallido", "completo": False, "report_run_id": None, "error": DATA}
    earlier = [run | {"run_id": "1", "details": json.dumps(details)}, run | failure | {"run_id": "2", "details": "{}"}]
    world.hand.insert(ledger, earlier)
    old = dg.DagsterInstance.ephemeral()
    tags = {"consistencia/run": "own", "consistencia/failure": DATA}
    old.add_run(dg.DagsterRun("verify", tags=tags, status=dg.DagsterRunStatus.FAILURE))
    with patch.object(world, "instance", lambda: old):
        world.tick()
    assert launch(world, "check_health").success
    assert_nothing_leaked(world, hook)
    for told in ("ingestion failed", "verify failed", "1 record newly quarantined", "a: HTTP 500"):
        assert told in "".join(hook.bodies)
    assert f"The last run of ingestion failed: {DATA}" in world.cli("status").stderr


def test_an_alert_that_an_earlier_release_left_waiting_loses_its_body():
    stored = {"waiting": {"channel": [{"message": {"title": "people failed", "body": DATA}}]}}
    [waiting] = Outbox.model_validate_json(json.dumps(stored)).waiting["channel"]
    assert (waiting.message.title, DATA in waiting.message.body) == ("people failed", False)
