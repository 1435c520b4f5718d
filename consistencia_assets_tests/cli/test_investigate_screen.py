"""The one screen that `investigate` prints. repair/test_investigate.py has its options and exports."""

import csv
import json
import re

import pandas as pd
import pytest

from consistencia_assets.invoices.incident.likely_cause import describe_writing
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, NOW, row, unwrapped

OF_A_COMPARISON = {"source": {"table": "syntage.a"}, "target": {"table": "syntage.b"}, "key": "id"}


def screen(world, *options):
    result = world.cli("investigate", *options)
    lines = result.stdout.splitlines()
    assert (result.returncode, len(lines) <= 40, max(map(len, lines)) <= 100) == (0, True, True), result.stdout
    return result.stdout


def test_a_weekends_outage_opens_with_its_conclusion_and_every_hour_of_it(world):
    # 50 invoices in each of the 60 hours from Friday at 18:00 in Mexico City, and one that was lost long before.
    world.with_healthy_invoices().log(row("old", "HEALTHY1"))
    world.hand.execute("""
        INSERT INTO syntage.invoices
        SELECT uuid(), uuid(), 'CLI' || (n % 420), TIMESTAMPTZ '2026-07-24 00:00Z' - INTERVAL (n % 80) DAY, t, t, t, ''
        FROM (SELECT n, TIMESTAMPTZ '2026-07-25 00:00Z' + INTERVAL (n * 72) SECOND AS t FROM range(3000) AS r(n))""")
    world.now += 4 * DAY
    world.run()
    conclusion, histogram, by_rfc, *_ = screen(world).split("\n\n")
    assert unwrapped(conclusion) == (
        "ingestion: 3,001 missing from the index, of 421 RFCs. 3,000 of them were written from 2026-07-24 18:00 to"
        " 2026-07-27 05:58, over 60 hours, which looks like an outage. For 420 RFCs, the index has nothing at all in"
        " the window."
    )
    title, _hours, _rule, *days, legend = histogram.splitlines()
    assert title == "By hour of writing (Mexico City)"
    assert [day.split() for day in days] == [
        ["Fri", "2026-07-24", "300", 36 * "·" + 12 * "█"],
        ["Sat", "2026-07-25", "1,200", 48 * "█"],
        ["Sun", "2026-07-26", "1,200", 48 * "█"],
        ["Mon", "2026-07-27", "300", 12 * "█" + 36 * "·"],
    ]
    assert legend == "The tallest bar is 50 gaps in an hour. 1 other day has 1."
    _title, _headings, _rule, *listed, more = by_rfc.splitlines()
    assert more == f"and {421 - len(listed)} more"

    report = world.cli("investigate", "--since", "2026-07-24", "--lang", "es", SYNTAGE_API_KEY="").stdout
    assert "sáb 2026-07-25" in report.split("\n\n")[2]
    assert world.cli("investigate", "--details").stdout.count("   50   " + 40 * "#") == 60
    in_ascii, _ = world.start("investigate", PYTHONIOENCODING="ascii").communicate()
    assert 48 * "8" in in_ascii


def test_invoices_that_were_written_just_before_the_run_are_not_called_lost(world):
    world.with_healthy_invoices().log(*(row(f"new{n}", "NEW", load_dts=NOW - n * MINUTE) for n in range(1, 30)))
    world.run()
    shown = unwrapped(screen(world))
    assert ("looks like a load in progress" in shown, "batch" in shown) == (True, False)


@pytest.mark.parametrize(
    ("before_now", "ending"),
    [
        ([DAY], "It was written at 2026-07-23 10:05."),
        (
            [DAY + n * MINUTE for n in range(30)],
            "from 2026-07-23 09:36 to 2026-07-23 10:05, which looks like a lost batch.",
        ),
        ([*[DAY] * 30, 9 * DAY], "30 of them were written at 2026-07-23 10:05, which looks like a lost batch."),
        ([n * HOUR for n in range(30)], "over 29 hours, which looks like an outage."),
        # These are too few, and the next too far apart, to show one event.
        ([n * HOUR for n in range(5)], "They were written from 2026-07-24 06:05 to 2026-07-24 10:05."),
        ([n * DAY for n in range(30)], "They were written from 2026-06-25 10:05 to 2026-07-24 10:05."),
    ],
)
def test_a_cause_is_named_only_if_one_event_explains_nearly_every_gap(before_now, ending):
    written = pd.Series([NOW - age for age in before_now])
    assert describe_writing(written, Wording("en", "UTC"), names_a_cause=True).endswith(ending)
    assert "looks like" not in describe_writing(written, Wording("en", "UTC"), names_a_cause=False)


def findings_under(title, output):
    _headings, _rule, *rows = output.partition(f"\n{title}\n")[2].partition("\n\n")[0].splitlines()
    return sorted(line.split() for line in rows)


def test_a_comparison_is_told_in_the_words_of_its_run_and_exported_in_the_stored_ones(world):
    world.hand.execute("""
        CREATE TABLE syntage.a AS FROM (VALUES (1, 'paid'), (2, 'paid'), (3, 'paid')) AS t(id, status);
        CREATE TABLE syntage.b AS FROM (VALUES (2, NULL), (3, 'paid'), (3, 'paid'), (4, 'paid')) AS t(id, status)""")
    world.declare(json.dumps({"layers": {}, "comparisons": {"orders": OF_A_COMPARISON}}))
    ran = world.cli("run", "orders").stdout
    world.cli("ack", "4", "--reason", "known")
    shown = screen(world, "--out", "gaps.csv")
    assert shown.splitlines()[:2] == [
        "orders has 4 open gaps: 1 missing, 1 surplus, 1 different and 1 duplicated.",
        "The oldest was first seen at 2026-07-24 04:05 Mexico City. 1 is acknowledged.",
    ]
    assert findings_under("The oldest", shown) == findings_under("Some of them", ran)
    assert not re.search("faltante|excedente|diferente|duplicado|clave|tipo|dias|RFC", shown)
    with (world.folder / "gaps.csv").open(encoding="utf-8-sig") as file:
        exported = {gap["clave"]: gap["tipo"] for gap in csv.DictReader(file)}
    assert exported == {"1": "faltante", "2": "diferente", "3": "duplicado", "4": "excedente"}


def test_many_comparisons_with_many_gaps_fit_a_screen_that_counts_what_it_leaves_out(world):
    world.hand.execute("""
        CREATE TABLE syntage.a AS SELECT n AS id, n AS amount FROM range(1000) AS r(n);
        CREATE TABLE syntage.b AS SELECT n AS id, n + n % 2 AS amount FROM range(900) AS r(n)""")
    names = [f"orders_{number}" for number in range(6)]
    world.declare(json.dumps({"layers": {}, "comparisons": dict.fromkeys(names, OF_A_COMPARISON)}))
    for name in names:
        world.run(name)
    shown = screen(world)
    assert shown.startswith("6 layers have 3,300 open gaps: 600 missing and 2,700 different.\n")
    *listed, more = findings_under("The oldest", shown)[::-1]
    assert more == ["and", f"{3300 - len(listed):,}", "more"]
    assert (shown.count("The run of"), "--details says what each compared" in shown) == (1, True)
    assert world.cli("investigate", "--details").stdout.count("The run of") == 6
