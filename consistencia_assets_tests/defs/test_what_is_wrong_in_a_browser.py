"""Someone on call sees what is wrong on the failed check, and what is acknowledged on `health`, without a terminal."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.dagster_ui import consistencia
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import connect, mail
from consistencia_assets_tests.support.world import World

DECLARATION = """
layers: {}
comparisons:
  orders: {source: {table: shop.orders}, target: {table: shop.copy}, key: id, schedule: null}
feeds:
  waste:
    source: {connection: MAIL_URL, from: '*@example.com', attachment: 'waste*'}
    target: raw.waste
    columns: {id: integer, kilos: integer}
    key: id
    checks: {plausible: kilos < 100}
    schedule: null
"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with World(tmp_path_factory.mktemp("shown")) as world:
        world.declare(DECLARATION)
        sides = {"orders": {"2001": 10, "2002": 10, "ana@example.com": 10}, "copy": {"2001": 11}}
        for table, totals in sides.items():
            world.hand.create(f"shop.{table}", "id STRING, total INT64")
            world.hand.insert(f"shop.{table}", [{"id": key, "total": total} for key, total in totals.items()])
        mailbox = connect(world, world.enter_context(start_gmail()))
        mailbox.deliver(mail({"waste.csv": "id,kilos\n71,5\n72,a lot\n73,500\n"}))
        world.project.named("waste").load(world.systems())
        world.hand.execute("UPDATE raw.waste SET kilos = 6 WHERE id = 71")
        assert world.cli("run", "orders", "waste", MAIL_URL=mailbox.url).returncode == 1
        environment = world.environment(MAIL_URL=mailbox.url)
        with consistencia("ui", world.folder, environment) as url, browser_page(base_url=url) as page:
            yield page


def expect_row(page, *cells):
    """The page has a row with these texts side by side, and none of it is cut off at the right."""
    row = page.get_by_role("row", name=" ".join(cells)).last
    row.scroll_into_view_if_needed()
    expect(row.get_by_role("cell").last).to_be_in_viewport(ratio=0.99)


def test_a_failed_check_shows_the_column_and_a_key_and_says_why_it_withholds_another(page):
    page.goto("/assets/consistencia/orders?view=checks&checkDetail=nothing_differs")
    expect_row(page, "2001", "different", "total")
    expect(page.get_by_text("because any other may be personal data").first).to_be_visible()
    expect(page.get_by_text("consistencia_gaps").first).to_be_visible()
    expect(page.get_by_text("ana@example.com")).to_have_count(0)


@pytest.mark.slow
def test_a_feed_shows_the_mail_and_line_of_a_bad_row_and_what_its_proof_mended(page):
    page.goto("/assets/raw/waste?view=checks&checkDetail=plausible")
    expect_row(page, "*@example.com")
    page.goto("/assets/raw/waste?view=checks&checkDetail=nothing_newly_quarantined")
    expect_row(page, "3", "an attachment, line 3: kilos is not a whole number")
    page.goto("/assets/consistencia/waste")
    expect_row(page, "…", "different", "kilos")


@pytest.mark.slow
def test_a_key_is_acknowledged_without_quotes_and_is_then_listed(page):
    config = "ops: {ack_gaps: {config: {record_keys: [2001], reason: A test order, by: eva, until: 2026-12-31}}}"
    page.goto(f"/locations/consistencia/jobs/ack/playground/setup?{urlencode({'config': config})}")
    page.get_by_role("button", name="Launch Run").click()
    expect(page.get_by_text("Success", exact=True).first).to_be_visible()
    page.goto(f"{page.url.partition('?')[0]}?levels=info")
    expect(page.get_by_text("eva acknowledged 1 gap in orders (2001), through 2026-12-31.").first).to_be_visible()
    for asset in ("health", "report/faltantes_persistentes"):
        page.goto(f"/assets/{asset}")
        expect_row(page, "1 gap in orders (2001)", "eva, through 2026-12-31: A test order")
