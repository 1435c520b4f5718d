"""`investigate --since` and `--anomalies`, and `reprocess --id`."""

import csv
from decimal import Decimal

import openpyxl
import pytest

from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, invoice, one_error

MARKUP = "=1+<script>alert(1)</script>"
OUTAGE = NOW - 20 * HOUR


@pytest.fixture
def world(world):
    world.with_values().deliver(invoice("h", "HEALTHY"))
    return world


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
    assert dict(list(book["summary"].values)[1:]) == {
        "gaps": 5,
        "invoices": 4,
        "clients": 3,
        "first loss, as written": "2026-07-23 08:05 Mexico City",
        "last loss, as written": "2026-07-23 18:05 Mexico City",
        "first detected": "2026-07-24 04:05 Mexico City",
        "last repair confirmed": "2026-07-24 10:05 Mexico City",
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
    assert list(book["backlog"].values)[1:] == [("2026-07-24 04:05", 5), ("2026-07-24 10:05", 2)]
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]

    world.now += DAY
    told = " ".join(world.cli("investigate", "--since", "2026-07-25", SYNTAGE_API_KEY="").stdout.split())
    assert ("gaps 2 " in told, "amount not known 1" in told) == (True, True)


def test_the_page_stands_alone_and_data_stays_text(world):
    live_an_incident(world)
    assert world.cli("ack", "never", "--reason", "known").returncode == 0
    assert world.cli("investigate", "--since", "2026-07-23", "--out", "i.html").returncode == 0
    requests = []
    with browser_page() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.goto((world.folder / "i.html").as_uri())
        text = " ".join(page.inner_text("body").split())
        assert "4 invoices 3 clients 5 gaps 3 repaired 1 acknowledged 1 still open" in text
        assert ("RFC gaps acknowledged still open A 3 1 0" in text, "source missing 1" in text) == (True, True)
        assert (MARKUP.upper() in text, "1,234,567.89" in text) == (True, True)
        assert (page.locator("script").count(), page.locator("svg rect").count(), len(requests)) == (0, 3 + 2, 1)


def test_a_quiet_time_and_bad_options(world):
    world.run()
    assert world.cli("investigate", "--since", "2026-07-01", "--out", "i.html").returncode == 0
    assert "in the future" in one_error(world.cli("investigate", "--since", "2026-08-01"))
    assert "only one of" in one_error(world.cli("investigate", "--since", "2026-07-01", "--anomalies"))
    assert ".csv or .xlsx, not" in one_error(world.cli("investigate", "--anomalies", "--out", "a.html"))


def test_anomalies_are_listed_by_id(world):
    world.cluster.create_index("invoices-big")
    world.log(invoice("astray", "BIG"))
    world.index(invoice("astray", "BIG"), invoice("surplus", "A"))
    world.index(invoice("h", "HEALTHY"), into="invoices-big")
    world.run()
    result = world.cli("investigate", "--anomalies", "--out", "a.csv")
    with (world.folder / "a.csv").open(encoding="utf-8-sig") as file:
        listed = [(row["tipo"], row["uuid"]) for row in csv.DictReader(file)]
    assert listed == [("duplicado", "h"), ("excedente", "surplus"), ("indice_incorrecto", "astray")]
    assert ("astray" in result.stdout, "astray" in world.cli("investigate", "A", "--anomalies").stdout) == (True, False)


def test_reprocess_sends_only_the_invoices_named_through_the_same_safeguards(world):
    pipeline, mended = world.start_pipeline(), invoice("mended", total=Decimal(1))
    world.log(invoice("named"), invoice("other"), mended)
    world.run()
    world.index(mended)
    named = ["--id", " ID-NAMED-A", "--id", "mended", "--id", "H"]
    assert "3 message(s)" in world.cli("reprocess", *named).stdout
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
