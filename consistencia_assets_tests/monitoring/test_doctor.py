import grpc
import httpx
import pytest

from consistencia_assets.demo.syntage import SimulatedSyntage
from consistencia_assets.project.doctor import examine
from consistencia_assets_tests.support.bigquery_emulator import forward_to
from consistencia_assets_tests.support.servers import Reply, serve
from consistencia_assets_tests.support.world import DAY, HEALTHY, HOUR, LOG_COLUMNS, NOW, World, invoice_of, row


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
    assert (result.returncode, unwell(result), len(result.stdout.splitlines())) == (0, [], 14)
    assert (world.hand.path.read_bytes() == before, pipeline.messages) == (True, [])


@pytest.mark.slow
def test_it_leaves_the_dagster_yaml_of_an_earlier_release_for_a_run_to_rewrite(world, pipeline):
    world.cli("run", "ingestion")
    config = world.settings.consistencia_home / "dagster" / "dagster.yaml"
    current = config.read_text()
    config.write_text(outdated := current.splitlines()[0] + "\n")
    assert (world.cli("doctor").returncode, config.read_text()) == (0, outdated)
    world.cli("run", "ingestion")
    assert config.read_text() == current


def test_a_damaged_dagster_instance_is_named_though_an_earlier_release_made_it(world, pipeline):
    world.cli("run", "ingestion")
    home = world.settings.consistencia_home / "dagster"
    (home / "dagster.yaml").write_text((home / "dagster.yaml").read_text().splitlines()[0] + "\nnux: {enabled: false}")
    for file in (home / "history").glob("runs.db*"):
        file.write_bytes(b"This is no database." * 500)
    [failure] = unwell(world.cli("doctor"))
    assert (failure.startswith("FAILED"), str(home) in failure) == (True, True)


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
        ("FAILED", "the column mode is INT64"),
        ("FAILED", "has no column load_dts"),
        ("FAILED", "Check MODEL_TABLE"),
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


def test_a_test_alert_is_sent_only_when_asked_and_one_that_is_not_delivered_fails(world, pipeline, hook):
    world.cli("doctor")
    assert (world.cli("doctor", "--alert").returncode, hook.titles) == (0, ["a test alert"])
    hook.failures_left = 1
    assert "could not be delivered to URL 1" in unwell(world.cli("doctor", "--alert"))[0]
    assert world.cli("doctor", "--alert", ALERT_URLS="").returncode == 2


def ignore_the_date_filter(world):
    def unfiltered(request):
        url = request.url.copy_remove_param("issuedAt[after]")
        return world.syntage.answer(httpx.Request("GET", url, headers=request.headers))

    world.issue(row("old", "A", issuedat=NOW - 200 * DAY))
    world.syntage_fault = unfiltered


def use_another_account(world):
    world.syntage = SimulatedSyntage()
    world.syntage.add(invoice_of(row("theirs", "HEALTHY1")))


def spoil_the_instance(world):
    world.given["dagster_home"] = world.folder
    (world.folder / "dagster.yaml").write_text("storage: {sqlit: {password: hunter2}}")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (ignore_the_date_filter, "The date filter was ignored"),
        (use_another_account, "is of the pipeline's account"),
        (lambda world: world.hand.execute("DELETE FROM syntage.invoices WHERE TRUE"), "no invoice in the window"),
        (lambda world: world.given.update(settle_buffer_hours=500), "no invoice in the window"),
        (spoil_the_instance, "Dagster cannot use"),
    ],
    ids=["an ignored filter", "another account", "an empty log", "a log newer than the window", "a bad dagster.yaml"],
)
def test_it_fails_where_the_first_run_would(world, pipeline, spoil, message):
    spoil(world)
    [failure] = unwell(world.cli("doctor"))
    assert (failure.startswith("FAILED"), message in failure, "hunter2" in failure) == (True, True, False)
    assert 2 in [world.cli("run", layer).returncode for layer in ("source", "ingestion")]


@pytest.mark.parametrize(
    "declared", ["layers: {ingestion: {schedule: '0 * * * *'}, source: {schedule: null}, transform: }", "timezone: UTC"]
)
def test_a_layer_with_its_own_schedule_or_time_zone_has_its_values_tried(world, pipeline, declared):
    world.with_values().log(*HEALTHY)
    world.model(*HEALTHY)
    world.declare(declared)
    compared = "Compared: source status, total, currency; transform status, total, currency, rfc; ingestion none."
    assert compared in world.cli("doctor").stdout
    world.cluster.create_index("invoices-big010101aa1", {"properties": {"uuid": {"type": "keyword"}}})
    world.index(row("U", "BIG010101AA1"), into="invoices-big010101aa1")
    [failure] = unwell(world.cli("doctor", COMPARE_COLUMNS="status"))
    assert (failure.startswith("FAILED"), "has no field status" in failure) == (True, True)


def test_it_fails_on_a_key_that_may_not_read_line_items(world, pipeline):
    world.syntage_fault = lambda request: httpx.Response(403) if request.url.path.endswith("line-items") else None
    [failure] = unwell(world.cli("doctor"))
    assert (failure.startswith("FAILED"), "The line items of healthy1 cannot be listed" in failure) == (True, True)
    assert world.cli("run", "items", "--rfc", "HEALTHY1").returncode == 2


def test_on_bigquery_it_adds_up_each_layers_dry_runs_and_creates_nothing(tmp_path, bigquery_settings, emulator_url):
    forward = forward_to(emulator_url)

    def a_gigabyte_each(request):
        reply = forward(request)
        if not (b'"dryRun": true' in request.body and reply.status == 200):
            return reply
        return Reply.of({**reply.json(), "statistics": {"query": {"totalBytesProcessed": str(10**9)}}})

    with World(tmp_path, **bigquery_settings) as world:
        world.with_healthy_invoices().model(*HEALTHY)
        world.given["bigquery_emulator_host"] = world.enter_context(serve(a_gigabyte_each))
        found = {one.subject: one for one in examine(world.systems(), world.project)}
        assert "ingestion 3.0 GB and source 3.0 GB" in found["log"].text
        assert ("transform 6.0 GB" in found["model"].text, found["report"].verdict) == (True, "ok")
        assert world.hand.tables(world.settings.report_dataset) == []
