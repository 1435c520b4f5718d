import grpc
import pytest

from consistencia_assets_tests.support.world import HEALTHY, HOUR, LOG_COLUMNS, NOW


@pytest.fixture
def pipeline(world):
    world.with_healthy_invoices().model(*HEALTHY)
    world.hand.create("syntage.items", "id STRING, rfc STRING")
    world.given |= {"alert_urls": "json://127.0.0.1/alerts", "heartbeat_url": "http://127.0.0.1/beat"}
    return world.start_pipeline()


def unwell(result):
    return [line for line in result.stdout.splitlines() if not line.startswith("ok")]


def test_a_sound_setup_passes_and_nothing_changes(world, pipeline):
    before = world.hand.path.read_bytes()
    result = world.cli("doctor")
    assert (result.returncode, unwell(result), len(result.stdout.splitlines())) == (0, [], 12)
    assert (world.hand.path.read_bytes() == before, pipeline.messages) == (True, [])


def test_every_fault_is_found_at_once_with_its_remedy(world, pipeline):
    world.hand.create("syntage.invoices", LOG_COLUMNS.replace("load_dts", "loaded"))
    world.hand.create("report.invoices_ingestion_consistency_summary", "run_at TIMESTAMP, mode INT64")
    world.hand.insert("report.invoices_ingestion_consistency_summary", [{"run_at": NOW - HOUR}])
    world.cluster.create_index("invoices-a", {"properties": {"uuid": {"type": "object"}}})
    pipeline.subscription = grpc.StatusCode.NOT_FOUND
    wrong = {"WINDOW_DAYS": "0", "MIN_FREE_DISK": "900PB", "SYNTAGE_API_KEY": "wrong", "ALERT_URLS": "https://hook"}

    result = world.cli("doctor", **wrong, MODEL_TABLE="dbt.absent", HEARTBEAT_URL="")

    expected = [
        ("FAILED", "WINDOW_DAYS"),
        ("FAILED", "Free some space"),
        ("FAILED", "has no column load_dts"),
        ("FAILED", "Check MODEL_TABLE"),
        ("FAILED", "the column mode is INT64"),
        ("warning", "pause its scheduler"),
        ("FAILED", "invoices-a, uuid is an object"),
        ("FAILED", "refused SYNTAGE_API_KEY"),
        ("FAILED", "Create it again"),
        ("FAILED", "URL 1 of ALERT_URLS"),
        ("warning", "HEARTBEAT_URL is not set"),
    ]
    assert result.returncode == 2
    for line, (verdict, text) in zip(unwell(result), expected, strict=True):
        assert line.startswith(verdict)
        assert text in line
