"""`investigate --since` and `--anomalies`, and `reprocess --id`."""

import csv
import re
from datetime import datetime
from decimal import Decimal
from importlib.resources import files

import openpyxl
import pytest
import yaml

from consistencia_assets.invoices import incident
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.invoices.incident import coverage
from consistencia_assets.invoices.incident.story import story_of
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.project.acknowledge import Acknowledgement, acknowledge
from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, invoice, one_error

MARKUP = "=1+<script>alert(1)</script>"
ENGLISH = re.compile(r"\b(?:the|of|and|is|by|gaps?|invoices?|open|missing|amount|layer|July|Thu|Fri|time)\b", re.I)
OUTAGE = NOW - 20 * HOUR


@pytest.fixture
def world(world):
    world.with_values().deliver(invoice("h", "HEALTHY"))
    return world


def local(typed):
    """As a workbook has a time of 2026."""
    return datetime.fromisoformat(f"2026-{typed}")


def rows_of(sheet):
    headings, *rows = sheet.values
    return [dict(zip(headings, row, strict=True)) for row in rows]


def report(world, *options, since="2026-07-23"):
    """What the terminal shows, on one line."""
    result = world.cli("investigate", "--since", since, *options)
    assert result.returncode == 0, result
    return " ".join(result.stdout.split())


def live_an_incident(world):
    lost = [
        invoice("a", "A", "0.10", load_dts=OUTAGE),
        invoice("a", "B", "0.10", load_dts=OUTAGE),
        invoice("b", "A", "0.20", load_dts=OUTAGE + 4 * HOUR),
        invoice("c", MARKUP, "1234567.89", currency=MARKUP, load_dts=OUTAGE + 10 * HOUR),
    ]
    world.issue(*lost, invoice("never", "A", "5", currency="USD", createdat=OUTAGE))
    world.log(*lost)
    world.run()
    world.run("source")
    world.now += 6 * HOUR
    world.index(*lost[1:3])
    world.verify()


def test_the_workbook_tells_the_incident_with_closed_gaps_too(world):
    live_an_incident(world)
    assert world.cli("investigate", "--since", "23 July 2026", "--out", "i.xlsx").returncode == 0
    book = openpyxl.load_workbook(world.folder / "i.xlsx")
    summary = dict(list(book["summary"].values)[1:])
    assert summary.pop("what happened") == (
        f"4 invoices of 3 clients, worth 0.30 MXN, 1,234,567.89 {MARKUP.upper()} and 5.00 USD, were affected:"
        " 3 missing from the index and 1 missing from the log."
        " The losses began on 23 July 2026 (08:05) and were detected on 24 July 2026 (04:05);"
        " of the 5 gaps that were found, 3 are repaired and 2 are still open."
        " More may be affected, because the checks of transform did not cover the whole period:"
        " see “What was checked”."
    )
    assert summary == {
        "period from": local("07-23 00:00"),
        "as of": local("07-24 10:05"),
        "time zone": "Mexico City",
        "gaps": 5,
        "invoices": 4,
        "clients": 3,
        "first loss, as written": local("07-23 08:05"),
        "last loss, as written": local("07-23 18:05"),
        "first detected": local("07-24 04:05"),
        "last repair confirmed": local("07-24 10:05"),
        "time to detect, median": "20.0 h",
        "time to detect, longest": "20.0 h",
        "time to repair, median": "6.0 h",
        "time to repair, longest": "6.0 h",
        "repaired": 3,
        "gone from the source": 0,
        "expired unrepaired": 0,
        "acknowledged": 0,
        "still open": 2,
    }
    money = [("MXN", 2, 0.3, 0, 0), (MARKUP.upper(), 1, 1234567.89, 1, 1234567.89), ("USD", 1, 5, 1, 5)]
    assert list(book["money"].values)[1:] == money
    # The invoice "a" is under both of its clients here, and once above.
    by_client = [("A", *money[0]), ("B", "MXN", 1, 0.1, 0, 0), (MARKUP.upper(), *money[1]), ("A", *money[2])]
    assert list(book["money_by_client"].values)[1:] == by_client
    assert list(book["backlog"].values)[1:] == [(local("07-24 04:05"), 5), (local("07-24 10:05"), 2)]
    assert {row["first_seen"] for row in rows_of(book["faltantes"])} == {local("07-24 04:05")}
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert (book.sheetnames[0], book.active.title) == ("faltantes", "summary")
    for sheet in book:
        assert sheet.auto_filter.ref == sheet.dimensions
        for cell in (cell for row in sheet for cell in row if cell.value and not cell.alignment.wrap_text):
            assert sheet.column_dimensions[cell.column_letter].width > len(str(cell.value))

    world.now += DAY
    told = " ".join(world.cli("investigate", "--since", "2026-07-25", SYNTAGE_API_KEY="").stdout.split())
    assert ("gaps 2 " in told, "amount not known 1" in told) == (True, True)


@pytest.mark.slow
def test_the_page_stands_alone_and_data_stays_text(world):
    live_an_incident(world)
    assert world.cli("ack", "never", "--reason", "known").returncode == 0
    assert world.cli("investigate", "--since", "2026-07-23", "--out", "i.html").returncode == 0
    report(world, "--lang", "es", "--out", "es.html")
    requests = []
    with browser_page() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.goto((world.folder / "i.html").as_uri())
        text = " ".join(page.inner_text("body").split())
        assert page.inner_text(".opening").startswith("4 invoices of 3 clients, worth 0.30 MXN")
        assert "4 invoices 3 clients 5 gaps 3 repaired 1 acknowledged 1 still open" in text
        assert ("RFC gaps acknowledged still open A 3 1 0" in text, "source missing 1" in text) == (True, True)
        assert (MARKUP.upper() in text, "1,234,567.89" in text) == (True, True)
        assert (page.locator("script").count(), page.locator("svg rect").count(), len(requests)) == (0, 3 + 2, 1)

        page.goto((world.folder / "es.html").as_uri())
        text = " ".join(page.inner_text("body").split())
        assert "4 facturas 3 clientes 5 discrepancias 3 corregidas 1 aceptadas 1 pendientes" in text
        assert (MARKUP.upper() in text, page.locator("script").count(), ENGLISH.findall(text)) == (True, 0, [])


def test_the_terminal_and_the_workbook_can_be_in_spanish(world):
    live_an_incident(world)
    told = report(world, "--lang", "es", "--out", "es.xlsx")
    assert "3 faltantes en el índice y 1 faltante en la bitácora" in told
    assert "Las pérdidas comenzaron el 23 de julio de 2026 (08:05)" in told
    book = openpyxl.load_workbook(world.folder / "es.xlsx")
    assert [row["estado"] for row in rows_of(book["Discrepancias"])].count("resuelta") == 3
    assert ("zona horaria", "Ciudad de México") in book["Resumen"].values
    cells = " ".join(str(value) for sheet in book for row in sheet.values for value in (sheet.title, *row))
    assert ENGLISH.findall(f"{told} {cells}") == []


def test_every_text_has_both_languages_with_the_same_blanks():
    def blanks(text):
        return set(re.findall(r"\{(\w+)\}", text[-1] if isinstance(text, list) else text))

    texts = yaml.safe_load((files(incident) / "wording.yaml").read_text(encoding="utf-8"))["texts"]
    assert [key for key, text in texts.items() if blanks(text["en"]) != blanks(text["es"])] == []
    labels = [label for layer in LAYERS for label in (layer.question, layer.sides[1])]
    assert not ENGLISH.search(" ".join(map(Wording("es", "UTC").label, labels)))


@pytest.mark.slow
def test_an_end_date_shows_the_state_at_the_end_of_that_day(world):
    live_an_incident(world)
    assert world.cli("ack", "never", "--reason", "known", "--until", "2026-07-24").returncode == 0
    world.now += DAY
    world.log(invoice("later", "A", "70", load_dts=world.now - 5 * HOUR))
    world.index(invoice("c", MARKUP, "1234567.89", currency=MARKUP))
    world.run()

    assert "of the 6 gaps that were found, 4 are repaired and 2 are still open" in report(
        world, "--until", "2030-01-01"
    )
    that_day = report(world, "--until", "2026-07-24")
    assert "to 24 July 2026 (23:59)" in that_day
    assert "5 gaps that were found, 3 are repaired, 1 is acknowledged but not repaired and 1 is still open" in that_day
    assert "25 July" not in that_day
    assert "5 gaps that were found, 5 are still open" in report(world, "--until", "2026-07-24 10:00")
    assert "5 gaps that date from this period were found after" in report(world, "--until", "2026-07-24T00:00")
    assert "No gap is known, but no complete check has covered" in report(world, "--until", "2026-07-23T08:00")
    assert "1 more gap that dates from this period was found after" in report(world, "--until", "2026-07-25T06:00")


@pytest.mark.parametrize(
    ("is_delivered", "lost_at", "detected", "to_detect"),
    [
        (True, NOW + 20 * HOUR, "25 July 2026 (04:05), when a check failed and sent an alert;", "4.0 h"),
        pytest.param(False, NOW + 20 * HOUR, "26 July 2026 (04:05);", "28.0 h", marks=pytest.mark.slow),
        pytest.param(True, NOW + 30 * HOUR, "26 July 2026 (04:05);", "18.0 h", marks=pytest.mark.slow),
    ],
    ids=["an outage", "an alert that reached nobody", "a loss that began after the failure"],
)
def test_the_alert_of_a_run_that_an_outage_made_fail_is_its_detection(
    world, hook, is_delivered, lost_at, detected, to_detect
):
    world.run()
    world.now += DAY
    hook.failures_left = 0 if is_delivered else 100
    world.elk_fault = lambda request, reply: Reply.of({}, 403)
    assert (world.cli("run", "ingestion").returncode, len(hook.titles)) == (2, is_delivered)
    assert "Since 25 July 2026 (04:05), every check has failed" in report(world, "--layer", "ingestion")

    world.log(invoice("lost", load_dts=lost_at), invoice("too", load_dts=NOW + 31 * HOUR))
    world.now += DAY
    world.elk_fault = lambda request, reply: reply
    world.run()
    told = report(world)
    assert (f"were detected on {detected}" in told, f"time to detect, longest {to_detect}" in told) == (True, True)


def test_a_duplicate_in_the_model_is_not_called_missing(world):
    world.log(invoice("lost", load_dts=OUTAGE), invoice("twice", total="7"))
    world.model(invoice("h", "HEALTHY"), *[invoice("twice", total="7")] * 2)
    world.now += DAY
    world.run("transform")
    listed = " ".join(world.cli("investigate", "--layer", "transform").stdout.split())
    assert "1 missing from the model and 1 duplicated in the model, of 1 RFC. One was written at" in listed
    assert "RFC missing duplicated" in listed
    told = report(world, "--layer", "transform")
    assert "worth 107.50 MXN, were affected: 1 duplicated in the model and 1 missing from the model." in told
    # The duplicate's row of the log is ten days old, and is no loss.
    assert "The losses began on 23 July 2026 (08:05)" in told


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_report_of_old_duplicates_alone_has_their_money(either_world):
    world = either_world.with_values()
    old = invoice("old", total="7", issuedat=NOW - 200 * DAY, load_dts=NOW - 200 * DAY)
    world.log(invoice("h"), old)
    world.model(invoice("h"), old, {**old, "issuedat": None})
    world.run("transform")
    [money] = story_of(world.investigate(since=NOW - DAY), LAYERS, []).money.by_currency
    assert (money["invoices"], money["amount"], money["currency"]) == (1, Decimal(7), "MXN")


def test_what_no_run_looked_at_is_named_with_the_backfill_that_checks_it(world):
    world.log(invoice("lost", load_dts=OUTAGE), invoice("old", issuedat=NOW - 300 * DAY, load_dts=NOW - 20 * DAY))
    world.given["elk_retention_days"] = 0
    world.run()
    world.index(invoice("lost"))
    world.verify()
    told = report(world, "--layer", "ingestion", since="2026-07-01")
    assert "the 1 gap that was found had been repaired by 24 July 2026 (04:05). More may be affected" in told
    assert "Those issued before 25 April 2026 (01:00) and written from 1 July 2026 to 17 July 2026 (04:05) were" in told

    [command] = re.findall(r"To check the rest: consistencia (run ingestion --from \S+ --to \S+)", told)
    world.run(start=NOW - 1000 * DAY, end=NOW, rfcs=("healthy",))
    assert "More may be affected" in report(world, "--layer", "ingestion", since="2026-07-01")
    assert world.cli(*command.split()).returncode == 1
    told = report(world, "--layer", "ingestion", since="2026-07-01")
    assert "1 is repaired and 1 is still open. The checks of ingestion covered what was written from 1 July" in told
    assert "To check the rest" not in told


def test_runs_that_judged_recent_writes_cover_every_date_of_issue_from_the_first_of_them(world):
    world.run()
    # As an earlier release stored it.
    world.hand.execute(
        "UPDATE report.invoices_ingestion_consistency_summary SET escritos_desde = NULL, escritos_hasta = NULL"
    )
    for _ in range(2):
        world.now += DAY
        world.run()
    world.now += 5 * HOUR
    assert world.run().record.resultado == "repetido"

    told = report(world, "--layer", "ingestion", since="2026-07-25")
    assert "covered what was written from 25 July 2026 to 26 July 2026 (06:05), whatever its date of issue" in told
    told = report(world, "--layer", "ingestion", since="2026-07-10")
    assert "issued before 25 April 2026 (01:00) and written from 10 July 2026 to 18 July 2026 (04:05) were not" in told
    world.given["elk_retention_days"] = 90
    told = report(world, "--layer", "ingestion", since="2026-07-10")
    assert ("More may be affected" in told, "keeps invoices for 90 days" in told) == (False, True)
    world.now += 2 * DAY
    told = report(world, "--layer", "ingestion", since="2026-07-25")
    assert ("More may be affected" in told, "The next check is overdue" in told) == (True, True)


def test_a_client_that_could_not_be_compared_is_left_in_doubt_until_it_is_acknowledged(world):
    world.deliver(*(invoice(f"u{n}", f"R{n}") for n in range(20)))
    world.log(invoice("unknown", "LEFT"))
    world.run("source", start=coverage.FIRST_ISSUE, end=NOW)
    told = report(world, "--layer", "source", since="2026-07-01")
    assert ("More may be affected" in told, "could not compare 1 client" in told) == (True, True)
    acknowledge(world.systems(), world.project, Acknowledgement([], ["left"], None, "It left.", "ops"))
    told = report(world, "--layer", "source", since="2026-07-01")
    assert ("More may be affected" in told, "could not compare 1 client" in told) == (False, True)


@pytest.mark.slow
def test_the_report_says_how_many_invoices_were_taken_as_pruned(world):
    dates = [NOW - age * DAY for age in range(100, 130)]
    world.log(*(invoice(f"old{n}", issuedat=issued, load_dts=issued) for n, issued in enumerate(dates)))
    world.run(start=coverage.FIRST_ISSUE, end=NOW)
    told = report(world, "--layer", "ingestion")
    assert "lacks at least 30 invoices that were taken as pruned" in told
    assert ("within the limits given" in told, "set ELK_RETENTION_DAYS=0" in told) == (True, True)


def test_a_comparison_is_told_in_records(world):
    for table, rows in (("a", [{"n": 1}, {"n": 2}]), ("b", [{"n": 1}])):
        world.hand.create(f"syntage.{table}", "n INT64")
        world.hand.insert(f"syntage.{table}", rows)
    world.declare(
        "{layers: {}, comparisons: {orders: {source: {table: syntage.a}, target: {table: syntage.b}, key: n}}}"
    )
    world.run("orders")
    assert "The checks found 1 gap: 1 record missing from orders. The problem was detected on" in report(world)
    report(world, "--lang", "es", "--out", "es.xlsx")
    [checked] = rows_of(openpyxl.load_workbook(world.folder / "es.xlsx")["Alcance"])
    assert checked["pregunta"] == "¿Es syntage.b una copia fiel de syntage.a?"


def test_a_quiet_time_and_bad_options(world):
    world.run()
    assert world.cli("investigate", "--since", "2026-07-01", "--out", "i.html").returncode == 0
    assert "in the future" in one_error(world.cli("investigate", "--since", "2026-08-01"))
    assert "The checks found nothing missing" in report(world, "--out", "i.xlsx")
    assert "must be after" in one_error(world.cli("investigate", "--since", "2026-07-02", "--until", "2026-07-01"))
    assert "with --since" in one_error(world.cli("investigate", "--until", "2026-07-01"))
    assert "only one of" in one_error(world.cli("investigate", "--since", "2026-07-01", "--anomalies"))
    assert ".csv or .xlsx, not" in one_error(world.cli("investigate", "--anomalies", "--out", "a.html"))


def test_anomalies_are_listed_by_id(world):
    world.cluster.create_index("invoices-big")
    world.log(invoice("astray", "BIG"), invoice("in place", "BIG"))
    world.index(invoice("astray", "BIG"), invoice("surplus", "A"))
    world.index(invoice("h", "HEALTHY"), invoice("in place", "BIG"), into="invoices-big")
    world.run()
    result = world.cli("investigate", "--anomalies", "--out", "a.csv")
    with (world.folder / "a.csv").open(encoding="utf-8-sig") as file:
        listed = [(row["tipo"], row["uuid"]) for row in csv.DictReader(file)]
    assert listed == [("duplicado", "h"), ("excedente", "surplus"), ("indice_incorrecto", "astray")]
    assert ("astray" in result.stdout, "astray" in world.cli("investigate", "A", "--anomalies").stdout) == (True, False)


@pytest.mark.slow
def test_reprocess_sends_only_the_invoices_named_through_the_same_safeguards(world):
    pipeline, mended = world.start_pipeline(), invoice("mended", total=Decimal(1))
    world.log(invoice("named"), invoice("other"), mended)
    world.run()
    world.index(mended)
    named = ["--id", " ID-NAMED-A", "--id", "mended", "--id", "H"]
    assert "3 messages" in world.cli("reprocess", *named).stdout
    assert "has nowhere" in one_error(world.cli("reprocess", *named, "--id", "nowhere", "--publish"))
    assert pipeline.sent_ids == []

    # One that is no gap is in both sinks all along, which must not pass for an arrival.
    pipeline.is_on = False
    assert "did not arrive" in one_error(world.cli("reprocess", "--id", "h", "--publish", "--canary-wait", "0.2"))
    pipeline.is_on, pipeline.messages = True, []
    result = world.cli("reprocess", *named, "--publish", "--canary-wait", "5")
    assert (sorted(pipeline.sent_ids), "1 that were gaps" in result.stdout) == (["id-h-healthy", "id-named-a"], True)
    assert "less than a settle buffer ago" in world.cli("reprocess", "--id", "h", "--publish").stdout


def test_an_amount_that_the_log_has_wrong_counts_as_syntage_has_it(world):
    world.log(invoice("total", total="10"), invoice("currency", total="7"))
    world.issue(invoice("total", total="1000"), invoice("currency", total="7", currency="USD"))
    world.run("source")
    told = " ".join(world.cli("investigate", "--since", "2026-07-01", SYNTAGE_API_KEY="").stdout.split())
    assert "amount not known 2" in told
    assert world.cli("investigate", "--out", "i.xlsx").returncode == 0
    money = openpyxl.load_workbook(world.folder / "i.xlsx")["money"]
    assert list(money.values)[1:] == [("MXN", 1, 1000, 1, 1000), ("USD", 1, 7, 1, 7)]
