"""What only BigQuery has: expiry, locations, job ids, cost and rights."""

import json
from datetime import UTC, datetime

import pytest
from dagster import AssetKey
from google.cloud import bigquery

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.ledgers import LEDGERS
from consistencia_assets_tests.support.bigquery_emulator import forward_to, query_of, refusal
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.servers import serve
from consistencia_assets_tests.support.world import DAY, World, one_error, row

DAY_MS = 86_400_000


@pytest.fixture
def cloud(tmp_path, bigquery_settings):
    with World(tmp_path / "bigquery", **bigquery_settings) as made:
        made.folder.mkdir(exist_ok=True)
        yield made


def through(cloud, answer):
    """Puts `answer(request, forward)` between the product and the emulator."""
    if "bigquery_emulator_host" not in cloud.given:
        pytest.skip("Faults are injected only before the emulator.")
    forward = forward_to(cloud.given["bigquery_emulator_host"])
    cloud.given["bigquery_emulator_host"] = cloud.enter_context(serve(lambda request: answer(request, forward)))


@pytest.mark.slow
def test_a_run_makes_its_tables_as_documented_and_scans_the_log_by_date(cloud):
    cloud.with_healthy_invoices().log(row("U", "A"))
    client, settings, seen = cloud.hand.client, cloud.settings, []
    report = bigquery.Dataset(f"{client.project}.{settings.report_dataset}")
    report.default_table_expiration_ms = report.default_partition_expiration_ms = 900 * DAY_MS
    client.create_dataset(report)
    through(cloud, lambda request, forward: seen.append(request) or forward(request))

    outcome = cloud.run()

    for schema in outcome.findings.report.own_tables.values():
        table = client.get_table(f"{settings.report_dataset}.{schema.name}")
        partitions = table.time_partitioning
        assert (partitions.field, partitions.type_, partitions.expiration_ms) == ("run_at", "DAY", 400 * DAY_MS)
        assert (table.clustering_fields[0], table.expires) == ("mode", None)
        assert all(field.description for field in table.schema)
    for schema in LEDGERS:
        table = client.get_table(f"{settings.report_dataset}.{schema.name}")
        assert (table.expires, table.time_partitioning.expiration_ms) == (None, None)
    work = client.get_dataset(f"{settings.report_dataset}_work")
    assert (work.default_table_expiration_ms, work.location) == (DAY_MS, client.get_table(settings.log_table).location)
    assert cloud.hand.tables(work.dataset_id) == []
    queries = "\n".join(map(query_of, seen))
    # Both looks read it by date. The one query that reads the keys of the other dates names it twice.
    assert (queries.count(f"{settings.log_table}`"), queries.count("(bare_date >= @")) == (4, 2)
    assert "webhook_uuid" not in queries
    assert not [request for request in seen if "insertAll" in request.target]


@pytest.mark.slow
def test_an_append_whose_reply_is_lost_is_not_made_twice(cloud):
    lost = []

    def losing_the_first_reply(request, forward):
        reply = forward(request)
        if "BEGIN TRANSACTION" in query_of(request) and not lost:
            lost.append(reply)
            return refusal(503, "backendError", "Try again")
        return reply

    cloud.with_healthy_invoices()
    through(cloud, losing_the_first_reply)
    layer, systems, work, _, result = found = cloud.find()
    outcome = life_cycle.publish(*found)
    # As the step's own retry would, had it not yet seen the first job's rows.
    again = systems.report_dataset.insert(layer.report.finding_schema("detail"), result.report_tables["detail"])
    systems.warehouse.append(work.id, [again])
    assert (len(lost), len(cloud.published(outcome, "summary")), len(cloud.published(outcome, "detail"))) == (1, 1, 2)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (refusal(403, "accessDenied", "No bigquery.jobs.create."), "denied a right: No bigquery.jobs.create."),
        (refusal(400, "bytesBilledLimitExceeded", "Over 100 bytes."), "more than BQ_MAX_BYTES_BILLED"),
    ],
)
def test_a_refused_query_gives_one_clear_message(cloud, reply, message):
    through(cloud, lambda request, forward: reply if query_of(request) else forward(request))
    assert message in one_error(cloud.cli("run", "ingestion"))


def test_missing_credentials_give_one_clear_message(world):
    nowhere = {"CLOUDSDK_CONFIG": str(world.folder), "GOOGLE_APPLICATION_CREDENTIALS": str(world.folder / "absent")}
    result = world.cli("run", "ingestion", GCP_PROJECT_ID="made-up", CONSISTENCIA_NOW="", **nowhere)
    assert "gcloud auth application-default login" in one_error(result)


def test_a_work_dataset_whose_tables_would_never_expire_is_refused(cloud):
    cloud.hand.client.create_dataset(f"{cloud.settings.report_dataset}_work")
    with pytest.raises(SystemFault, match="no default table expiry"):
        cloud.run()


@pytest.mark.slow
def test_the_log_may_be_in_another_project(cloud):
    through(cloud, lambda request, forward: forward(request))
    cloud.with_healthy_invoices()
    cloud.given |= {"log_table": f"made-up.{cloud.given['log_table']}", "gcp_project_id": "another-project"}
    result = cloud.cli(
        "run",
        "ingestion",
        "--from",
        "2026-07-01",
        "--to",
        "2999-01-01",
        "--rfc",
        "healthy1",
        "--json",
        "--dry-run",
        WINDOW_DAYS="9999",
    )
    assert json.loads(result.stdout)["bq_uuid"] == 2


def test_the_command_writes_the_same_rows_on_both_warehouses_from_a_real_index(world, cloud, opensearch_url):
    # BigQuery refuses a set clock, so the invoices are dated by the real one.
    today = datetime.now(UTC).replace(microsecond=0)
    recent = dict.fromkeys(("issuedat", "updatedat", "load_dts"), today - 5 * DAY)
    logged = [row(uuid, rfc, **recent) for uuid, rfc in (("U", "A"), ("U", "Ñ&"), ("V", "A"), (None, "A"))]
    command = ["run", "ingestion", "--from", str(today - 9 * DAY), "--to", str(today - DAY)]
    world.now, written = None, []
    for one in (world, cloud):
        one.log(*logged)
        Indices(one, opensearch_url).write([logged[0], row("W", "B", **recent)])
        assert one.cli(*command).returncode == 1
        sizes = one.row_counts()
        varying = dict.fromkeys(
            ("run_id", "run_at", "first_seen", "last_seen", "horas_desde_completo", "quarantined_at")
        )
        written.append({name: sorted(map(_plain, ({**r, **varying} for r in one.table(name)))) for name in sizes})
    assert written[0] == written[1]
    assert len(written[0]) == 11

    # The second run stores a round if midnight falls between the two.
    unsighted = {"faltantes_rondas": None}
    assert (cloud.cli(*command).returncode, cloud.row_counts() | unsighted) == (1, sizes | unsighted)
    [seen] = (
        cloud.instance()
        .fetch_observations(AssetKey(["report", "invoices_ingestion_consistency_summary"]), limit=1)
        .records
    )
    assert "bytes_billed" in seen.asset_observation.metadata


def _plain(stored):
    return json.dumps(stored, default=lambda moment: moment.isoformat(), sort_keys=True)
