from datetime import UTC, date, datetime

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.run import Request
from consistencia_assets.core.settings import settings_from
from consistencia_assets.core.times import DEFAULT_TIMEZONE, parse_time
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.project.project import Project
from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, NOW, WINDOW_END, WINDOW_LOWER

TODAY = date(2026, 7, 24)


def reading(layer="ingestion", at=NOW, **request):
    settings = settings_from(consistencia_now=at, elk_retention_days=90)
    return Project().named(layer).open_run("id", Request(**request), settings)


def days(first, last):
    return TODAY + first * DAY, TODAY + last * DAY


@pytest.mark.parametrize(
    ("asked", "mode", "lower", "end"),
    [
        ({}, "elk-ingestion", WINDOW_LOWER, WINDOW_END),
        ({"at": NOW - 5 * MINUTE}, "elk-ingestion", WINDOW_LOWER, WINDOW_END),
        ({"at": NOW - 6 * MINUTE}, "elk-ingestion", WINDOW_LOWER - DAY, WINDOW_END - DAY),
        ({"now": True}, "elk-ingestion", WINDOW_LOWER + 5 * MINUTE, WINDOW_END + 5 * MINUTE),
        ({"groups": ("a",)}, "elk-backfill", WINDOW_LOWER, WINDOW_END),
        ({"partitions": days(-1, -1)}, "elk-backfill", WINDOW_LOWER, WINDOW_END - DAY),
        ({"partitions": days(-3, 0)}, "elk-backfill", WINDOW_LOWER, WINDOW_END),
        ({"start": NOW - DAY, "end": NOW}, "elk-backfill", NOW - DAY, NOW),
    ],
)
def test_a_request_gives_its_window_and_mode(asked, mode, lower, end):
    opened = reading(**asked)
    assert (opened.mode, opened.window, opened.is_current) == (mode, Window(lower, end), mode == "elk-ingestion")


def test_a_range_is_the_union_of_its_windows_and_only_ingestion_is_clipped():
    transform, ingestion = (reading(layer, partitions=days(-5, -2)) for layer in ("transform", "ingestion"))
    assert transform.window == Window(WINDOW_LOWER + 4 * HOUR - 5 * DAY, WINDOW_END + 4 * HOUR - 2 * DAY)
    assert (transform.notes, "clipped" in ingestion.notes[0]) == ((), True)


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ({"partitions": days(1, 1)}, "not due until 2026-07-25 04:00 Mexico City"),
        ({"partitions": days(-91, -91)}, "the index keeps 90 days"),
        ({"partitions": days(-1, -1), "now": True}, "only with the current partition"),
        ({"start": NOW}, "go together"),
        ({"start": NOW, "end": NOW}, "must be before"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_with_the_reason(asked, reason):
    with pytest.raises(Refused, match=reason):
        reading(**asked)


@pytest.mark.parametrize(
    "typed",
    [
        "2026-07-27 14:30",
        " 2026-07-27t14:30:00 ",
        "2026/07/27 2:30 pm",
        "27/07/2026 14:30",
        "07/27/2026 14:30",
        "27 de julio de 2026 14:30",
        "2026-07-27T20:30Z",
        "2026-07-27 14:30 UTC-6",
        "2026-07-28T05:30+09:00",
    ],
)
def test_a_time_is_read_however_it_is_spelt(typed):
    assert parse_time(typed, DEFAULT_TIMEZONE) == datetime(2026, 7, 27, 20, 30, tzinfo=UTC)


@pytest.mark.parametrize("typed", ["01/02/2026", "2026-07", "14:30", "2026-02-30", "2026-07-27 14:30 CST", "", "soon"])
def test_a_time_that_is_ambiguous_or_wrong_is_refused(typed):
    with pytest.raises(Refused, match="Write it as"):
        parse_time(typed, DEFAULT_TIMEZONE)


def test_rfcs_are_read_however_they_are_typed():
    assert typed_rfcs([" N\N{COMBINING TILDE}&A ", "ñ&a", "B, c"]) == ("b", "c", "ñ&a")
    with pytest.raises(Refused, match="blank"):
        typed_rfcs([" "])
