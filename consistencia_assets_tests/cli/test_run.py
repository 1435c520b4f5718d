import json
import os
import pty
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from consistencia_assets_tests.support.indices import lose_a_shard, spoil_pages
from consistencia_assets_tests.support.world import DAY, LOG_COLUMNS, WINDOW_END, WINDOW_LOWER, World, one_error, row

SUMMARY = "invoices_ingestion_consistency_summary"


@pytest.fixture
def world(world):
    return world.with_healthy_invoices()


@pytest.mark.slow
def test_it_exits_like_diff_and_shows_in_the_history(world):
    world.index(row("surplus", "A"))
    clean = world.cli("run", " Ingestion ")
    assert (clean.returncode, "Nothing is missing" in clean.stdout, clean.stderr) == (0, True, "")

    world.log(row("U", "[bold]Ñ"))
    lost = world.cli("run", "ingestion")
    assert (lost.returncode, "[bold]ñ" in lost.stdout, "1 missing, 1 open gap" in lost.stdout) == (1, True, True)
    assert [gap["uuid"] for gap in world.table("faltantes_persistentes")] == ["u"]

    before = world.row_counts()
    world.elk_fault = spoil_pages(lose_a_shard, times=1)
    assert "only 2 of 3 shards" in one_error(world.cli("run", "ingestion", "--now"))
    assert world.row_counts() == before
    runs = [(run.job_name, run.status.value) for run in world.instance().get_runs()]
    assert runs == [("ingestion", "FAILURE"), ("ingestion", "SUCCESS"), ("ingestion", "SUCCESS")]


def test_json_is_the_stored_summary_row_and_notes_go_elsewhere(world):
    result = world.cli(
        "run", "ingestion", "--from", "1 Jan 2026", "--to", "2026-07-20", "--json", ELK_RETENTION_DAYS="90"
    )
    [stored] = world.table(SUMMARY)
    times = {name: stored[name].isoformat() for name in ("run_at", "window_lower", "window_end")}
    told = json.loads(result.stdout)
    assert told.pop("coverage")["scope"].startswith("Covered: invoices issued from 2026-04-25")
    assert told == {**stored, **times}
    assert (stored["mode"], stored["window_lower"]) == ("elk-backfill", WINDOW_LOWER)
    assert "clipped" in result.stderr
    assert "without a zone is that of Mexico City" in result.stderr


def test_a_dry_run_leaves_the_report_untouched(world):
    world.log(row("U", "A"))
    result = world.cli("run", "ingestion", "--dry-run")
    assert result.returncode == 1
    assert "which would leave 1 open gap.\nNext: the same without --dry-run" in result.stdout
    assert world.hand.tables("report") == []
    assert list((world.settings.consistencia_home / "work").iterdir()) == []

    world.run()
    world.index(row("U", "A"))
    before = world.row_counts()
    assert (world.cli("run", "ingestion", "--dry-run").returncode, world.row_counts()) == (0, before)


def test_a_spot_check_shows_both_counts(world):
    window = ["--from", "2026-07-01", "--to", "2026-07-20"]
    result = world.cli("run", "source", *window, "--rfc", "Healthy1", "--dry-run")
    assert result.returncode == 0
    assert ["healthy1", "2", "2", "0"] in [line.split()[:4] for line in result.stdout.splitlines()]


def test_an_rfc_that_cannot_be_compared_is_a_2_though_the_rest_is_published(world):
    world.log(row("U", "UNKNOWN"))
    assert "does not know 1 of 3" in one_error(world.cli("run", "source"))
    assert len(world.table("invoices_source_consistency_detail")) == 3
    assert "could not compare every RFC" in one_error(world.cli("status"))


def test_items_says_beforehand_how_many_requests_it_needs(world):
    world.hand.create("syntage.items", "id STRING, rfc STRING")
    result = world.cli("run", "items", "--rfc", "healthy1")
    assert (result.returncode, "about 1 requests" in result.stderr) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["capa1"], {}, "The layers are ingestion, source"),
        (["ingestion", "--date", "2026-07-25"], {}, "not due until"),
        (["ingestion", "--date", "2025-01-01"], {"ELK_RETENTION_DAYS": "90"}, "wholly before"),
        (["ingestion", "--date", "2026-07-24", "--now"], {}, "only one of"),
        (["ingestion"], {"WINDOW_DAYS": "-3"}, "WINDOW_DAYS"),
        (["ingestion"], {"ELK_HOST": ""}, "ELK_HOST is not set"),
        (["ingestion"], {"MIN_FREE_DISK": "900 PB"}, "Free some space"),
        (["transform"], {}, "Check MODEL_TABLE"),
    ],
)
def test_bad_input_gets_one_clear_message(world, arguments, settings, message):
    result = world.cli("run", *arguments, "--json", **settings)
    assert message in one_error(result)
    assert (result.stdout, world.row_counts()) == ("", {})


@pytest.mark.slow
def test_the_process_zone_changes_no_row_and_a_time_without_one_is_utc(tmp_path):
    rows = [row("in", "A", issuedat=WINDOW_END - DAY / 24), row("out", "A", issuedat=WINDOW_END), row("U", "A")]
    published = []
    for zone in ("UTC", "Asia/Tokyo"):
        with World(tmp_path / zone) as world:
            world.hand.create("syntage.invoices", LOG_COLUMNS.replace("TIMESTAMP", "DATETIME"))
            world.log(*rows)
            assert world.start("run", "ingestion", TZ=zone).wait() == 1
            tables = [SUMMARY, "invoices_ingestion_consistency_missing", "faltantes_persistentes"]
            published.append([sorted(str({**r, "run_id": ""}) for r in world.table(name)) for name in tables])
    assert published[0] == published[1]
    assert len(published[0][1]) == 2


@pytest.mark.slow
def test_two_runs_of_a_layer_never_overlap_and_a_killed_one_leaves_no_lock(world):
    listing, release, requests = threading.Event(), threading.Event(), []

    def hang_in_the_first_listing(request, reply):
        requests.append(request)
        if not listing.is_set():
            listing.set()
            release.wait(180)
        return reply

    world.elk_fault = hang_in_the_first_listing
    first = world.start("run", "ingestion")
    assert listing.wait(180)
    second = world.start("run", "ingestion")
    assert "Waiting for" in second.stderr.readline()
    assert len(requests) == 1

    first.kill()
    release.set()
    assert second.wait(180) == 0
    assert len(world.table(SUMMARY)) == 1


def test_a_terminal_gets_a_progress_bar(world):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "consistencia_assets.cli", "run", "ingestion", "--json"]
    environment = world.environment(TERM="xterm")
    with subprocess.Popen(command, env=environment, cwd=world.folder, stdout=subprocess.PIPE, stderr=terminal) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # How a terminal says that its program has ended.
            while more := os.read(screen, 4096):
                shown += more
        os.close(screen)
        assert json.load(run.stdout)["bq_uuid"] == 3
    assert b"Listing the index" in shown


def test_help_imports_nothing_heavy():
    probe = "import sys, consistencia_assets.cli.app; print(*{'dagster', 'duckdb', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe]).strip() == b""
