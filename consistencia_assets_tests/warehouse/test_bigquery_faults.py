"""Each way in which BigQuery is known to fail, through the real client, put in before the emulator."""

import re
import threading
import uuid
from contextlib import ExitStack
from datetime import timedelta

import pytest
from google.auth import exceptions as auth
from google.auth.credentials import AnonymousCredentials, Credentials
from google.cloud import bigquery

from consistencia_assets.core.errors import SystemFault, full_text, is_transient
from consistencia_assets.core.settings import settings_from
from consistencia_assets.warehouse.bigquery import BigQueryWarehouse
from consistencia_assets.warehouse.bigquery_jobs import Timeouts
from consistencia_assets.warehouse.interface import (
    Column,
    Insert,
    Query,
    Schema,
    Table,
    TableNotVisible,
    WorkTable,
)
from consistencia_assets_tests.support import bigquery_emulator
from consistencia_assets_tests.support.bigquery_emulator import forward_to, query_of, refusal
from consistencia_assets_tests.support.servers import Reply, serve, unavailable

LOG = Table("syntage", "invoices")
SCHEMA = Schema("things", (Column("n", "INT64"), Column("at_time", "TIMESTAMP")), 'It\'s \\ "ours".', (), "at_time")
ONE = Query("one", "SELECT 1 AS n")
WORK = WorkTable("a-run", "things")
MOMENT = timedelta(milliseconds=300)
DAY_MS = 86_400_000


def client_of(url, credentials=None):
    return bigquery.Client("made-up", credentials or AnonymousCredentials(), client_options={"api_endpoint": url})


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    if not bigquery_emulator.PYTHON.exists():
        unavailable("the BigQuery emulator", "install micromamba and run `make test`")
    with bigquery_emulator.start_emulator(tmp_path_factory.mktemp("bigquery")) as url:
        client_of(url).create_dataset(LOG.dataset)
        client_of(url).create_table(bigquery.Table(f"made-up.{LOG}", [bigquery.SchemaField("uuid", "STRING")]))
        yield url


class Service(ExitStack):
    def __init__(self, url, home):
        super().__init__()
        self.settings = settings_from(consistencia_home=home, report_dataset=f"report_{uuid.uuid4().hex[:8]}")
        self.table = Table(self.settings.report_dataset, "things")
        self.client, self.forward, self.requests = client_of(url), forward_to(url), []
        # Given each request; returns a reply to send instead, or None.
        self.fault = lambda request: None
        self.faults_made = 0
        self._url = self.enter_context(serve(self._answer))

    def warehouse(self, credentials=None, **timeouts):
        return BigQueryWarehouse(
            self.settings,
            lambda: client_of(self._url, credentials),
            Timeouts(**timeouts),
            Table.named(self.settings.log_table),
        )

    def statements(self):
        return list(filter(None, map(query_of, self.requests)))

    def _answer(self, request):
        self.requests.append(request)
        reply = self.fault(request)
        self.faults_made += reply is not None
        return reply or self.forward(request)


@pytest.fixture
def service(emulator, tmp_path):
    with Service(emulator, tmp_path) as made:
        yield made


def first(times, applies, answer):
    """A fault for the first requests of a kind."""
    left = iter(range(times))
    return lambda request: answer(request) if applies(request) and next(left, None) is not None else None


def job(job_id, configuration, **status):
    reference = {"projectId": "made-up", "jobId": job_id, "location": "US"}
    return Reply.of({"jobReference": reference, "configuration": configuration, "status": status})


def failed_job(reason):
    def answer(request):
        error = {"reason": reason, "message": "It broke."}
        return job("failed", request.json()["configuration"], state="DONE", errorResult=error)

    return answer


def fault_of(call, *arguments):
    with pytest.raises(SystemFault) as raised:
        call(*arguments)
    return raised.value


def test_a_view_is_described_by_its_own_statement(service):
    warehouse = service.warehouse()
    service.client.create_dataset(service.table.dataset)
    service.fault = lambda request: refusal(412, "conditionNotMet", "No.") if request.method == "PATCH" else None
    warehouse.create_view(service.table, SCHEMA, ONE)
    assert service.client.get_table(str(service.table)).description.startswith(SCHEMA.description)


def test_an_inherited_expiry_is_cleared_whatever_the_etag(service):
    dataset = bigquery.Dataset(f"made-up.{service.table.dataset}")
    dataset.default_table_expiration_ms = dataset.default_partition_expiration_ms = 900 * DAY_MS
    service.client.create_dataset(dataset)
    service.fault = lambda request: refusal(412, "conditionNotMet", "No.") if "if-match" in request.headers else None
    view = Table(service.table.dataset, "seen")
    service.warehouse().create(service.table, SCHEMA)
    service.warehouse().create_view(view, SCHEMA, ONE)
    table = service.client.get_table(str(service.table))
    assert (table.expires, table.time_partitioning.expiration_ms) == (None, None)
    assert (table.time_partitioning.field, service.client.get_table(str(view)).expires) == ("at_time", None)


def test_columns_are_added_to_a_table_that_changed_after_it_was_read(service):
    warehouse = service.warehouse()
    warehouse.create(service.table, SCHEMA)
    service.fault = first(
        1, lambda request: request.method == "PATCH", lambda _: refusal(412, "conditionNotMet", "No.")
    )
    warehouse.add_columns(service.table, [Column("a", "STRING"), Column("b", "STRING")])
    assert [column.name for column in warehouse.columns(service.table)] == ["n", "at_time", "a", "b"]
    assert service.faults_made == 1


@pytest.mark.parametrize("reason", ["jobBackendError", "jobInternalError", "jobRateLimitExceeded", "badGateway"])
def test_a_job_that_fails_for_a_transient_reason_is_run_again_a_few_times(service, reason):
    service.fault = first(1, query_of, failed_job(reason))
    assert service.warehouse().rows(ONE) == [{"n": 1}]
    service.fault = first(100, query_of, failed_job(reason))
    assert is_transient(fault_of(service.warehouse().rows, ONE))
    assert len(service.statements()) == 2 + 6


@pytest.mark.parametrize("reason", ["invalidQuery", "quotaExceeded", "bytesBilledLimitExceeded"])
def test_a_job_that_fails_for_a_lasting_reason_is_run_once(service, reason):
    service.fault = first(100, query_of, failed_job(reason))
    fault = fault_of(service.warehouse().rows, ONE)
    assert (is_transient(fault), "It broke." in full_text(fault), len(service.statements())) == (False, True, 1)


def test_a_load_that_fails_for_a_transient_reason_is_sent_again_whole(service):
    error = {"reason": "jobBackendError", "message": "It broke."}
    failed = job("failed", {"load": {}}, state="DONE", errorResult=error)
    service.fault = first(1, lambda request: request.method == "PUT", lambda request: failed)
    warehouse = service.warehouse()
    warehouse.load(WORK, SCHEMA, [SCHEMA.batch([{"n": 1}, {"n": 2}])])
    assert sorted(row["n"] for batch in warehouse.read(WORK) for row in batch.to_pylist()) == [1, 2]
    assert service.faults_made == 1


@pytest.mark.parametrize(
    "reply",
    [refusal(502, "badGateway", "Bad."), Reply(429, b"Slow down"), Reply(504, b"<html>"), Reply(200, b"{", {}, 0)],
)
def test_a_request_is_retried_for_a_bounded_time(service, reply):
    service.fault = first(1, query_of, lambda request: reply)
    assert (service.warehouse().rows(ONE), service.faults_made) == ([{"n": 1}], 1)
    service.fault = lambda request: reply
    assert is_transient(fault_of(service.warehouse(request=MOMENT).columns, LOG))


def test_a_query_that_cannot_be_started_is_not_retried_for_ten_minutes(service):
    warehouse = service.warehouse(request=timedelta(seconds=2))
    service.fault = lambda request: refusal(503, "backendError", "Down.") if query_of(request) else None
    for call in (warehouse.rows, warehouse.dry_run):
        assert is_transient(fault_of(call, ONE))


@pytest.mark.parametrize("kind", ["query", "load"])
def test_a_job_that_never_ends_is_cancelled_and_named(service, kind):
    running = job("stuck", {kind: {"query": "SELECT 1"}}, state="RUNNING")

    def never_ending(request):
        if "/cancel" in request.target:
            return Reply.of({"job": running.json()})
        return running if query_of(request) or request.method == "PUT" or "/jobs/stuck" in request.target else None

    service.fault, warehouse = never_ending, service.warehouse(job=MOMENT)
    call = (warehouse.rows, ONE) if kind == "query" else (warehouse.load, WORK, SCHEMA, [SCHEMA.batch([{"n": 1}])])
    fault = fault_of(*call)
    assert (is_transient(fault), "stuck had not ended" in full_text(fault)) == (True, True)
    assert "/jobs/stuck/cancel" in service.requests[-1].target


def test_a_poll_that_gets_no_answer_times_out(service):
    ended = threading.Event()
    service.callback(ended.set)

    def silent(request):
        if "/jobs/stuck" in request.target:
            ended.wait()
        return job("stuck", {"query": {"query": "SELECT 1"}}, state="RUNNING") if "/jobs" in request.target else None

    service.fault = silent
    fault = fault_of(service.warehouse(request=timedelta(seconds=2)).rows, ONE)
    assert (is_transient(fault), "cannot be reached" in str(fault)) == (True, True)


def append_one(service, warehouse):
    warehouse.append(service.table.dataset, [Insert(service.table, ["n"], ONE)])


def stored(service):
    return service.warehouse().rows(Query("all", "SELECT n FROM {t}", {"t": service.table}))


def test_an_append_is_made_once_though_its_job_is_a_404_just_after_the_conflict(service):
    warehouse = service.warehouse()
    warehouse.create(service.table, SCHEMA)
    append_one(service, warehouse)
    absent = refusal(404, "notFound", "Not found: Job")
    service.fault = first(1, lambda request: "/jobs/consistencia" in request.target, lambda request: absent)
    append_one(service, warehouse)
    assert (stored(service), service.faults_made) == ([{"n": 1}], 1)


def test_an_append_whose_job_failed_is_made_under_a_new_id(service):
    warehouse = service.warehouse()
    assert "Not found" in full_text(fault_of(append_one, service, warehouse))
    warehouse.create(service.table, SCHEMA)
    append_one(service, warehouse)
    append_one(service, warehouse)
    assert stored(service) == [{"n": 1}]


class FailingCredentials(Credentials):
    def __init__(self, error, times):
        super().__init__()
        self.error, self.times = error, times

    def refresh(self, request):
        self.times -= 1
        if self.times >= 0:
            raise self.error
        self.token = "made-up"


def machine_outage():
    """As Compute Engine's credentials raise it."""
    error = auth.RefreshError(cause := auth.TransportError("Metadata server unavailable"))
    error.__cause__ = cause
    return error


@pytest.mark.parametrize("error", [machine_outage(), auth.RefreshError("server_error", retryable=True)])
def test_an_outage_of_the_credential_service_is_transient(service, error):
    assert service.warehouse(FailingCredentials(error, 1)).rows(ONE) == [{"n": 1}]
    fault = fault_of(service.warehouse(FailingCredentials(error, 1000), request=MOMENT).rows, ONE)
    assert (is_transient(fault), "credential service did not answer" in str(fault)) == (True, True)


def test_revoked_credentials_are_lasting(service):
    fault = fault_of(service.warehouse(FailingCredentials(auth.RefreshError("invalid_grant"), 1)).rows, ONE)
    assert (is_transient(fault), "application-default login" in str(fault)) == (False, True)


def test_a_table_that_is_a_403_is_neither_absent_nor_said_to_exist(service):
    service.fault = lambda request: refusal(403, "accessDenied", "Permission denied (or it may not exist).")
    with pytest.raises(TableNotVisible, match=r"syntage\.typo does not exist, or this account may not read it"):
        service.warehouse().columns(Table("syntage", "typo"))


@pytest.mark.parametrize(
    "reply",
    [
        refusal(403, "insufficientPermissions", "Insufficient Permission"),
        refusal(403, "forbidden", "Request had insufficient authentication scopes."),
    ],
)
def test_a_machines_access_scopes_are_named(service, reply):
    service.fault = lambda request: reply
    assert "scope cloud-platform" in str(fault_of(service.warehouse().columns, LOG))


def test_a_dry_run_gives_the_bytes_and_fails_over_the_limit(service):
    def reading(size):
        statistics = {"statistics": {"query": {"totalBytesProcessed": str(size)}}}
        return first(1, query_of, lambda request: Reply.of({**service.forward(request).json(), **statistics}))

    service.fault = reading(12_345)
    assert service.warehouse().dry_run(ONE) == 12_345
    service.fault = reading(10**12)
    assert "over BQ_MAX_BYTES_BILLED" in str(fault_of(service.warehouse().dry_run, ONE))


def test_the_bytes_that_queries_and_appends_bill_are_added_up(service):
    warehouse = service.warehouse()
    warehouse.create(service.table, SCHEMA)

    def billing(request):
        reply = service.forward(request)
        return Reply(reply.status, re.sub(rb'("totalBytesBilled": ?)"0"', rb'\1"100"', reply.body), reply.headers)

    service.fault = billing
    warehouse.rows(ONE)
    append_one(service, warehouse)
    assert warehouse.bytes_billed == 200


def create_datasets(service, location="US", table_life_ms=DAY_MS):
    for name in (service.table.dataset, f"{service.table.dataset}_work"):
        dataset = bigquery.Dataset(f"made-up.{name}")
        dataset.location, dataset.default_table_expiration_ms = location, table_life_ms
        service.client.create_dataset(dataset)


@pytest.mark.parametrize("statement", ["CREATE SCHEMA", "CREATE TABLE"])
def test_the_right_to_create_is_checked_in_both_datasets_and_nothing_changes(service, statement):
    def contents():
        ours = [one for one in service.client.list_datasets() if one.dataset_id.startswith(service.table.dataset)]
        return {one.dataset_id: list(service.client.list_tables(one)) for one in ours}

    if statement == "CREATE TABLE":
        create_datasets(service)
    before = contents()
    service.warehouse().require_creatable()
    assert ([text.startswith(statement) for text in service.statements()], contents()) == ([True, True], before)
    denied = refusal(403, "accessDenied", "Permission to create denied.")
    service.fault = lambda request: denied if "_work" in query_of(request) else None
    assert "Permission to create denied" in full_text(fault_of(service.warehouse().require_creatable))


@pytest.mark.parametrize(
    ("dataset", "message"), [({"location": "EU"}, "is in EU"), ({"table_life_ms": None}, "no default table expiry")]
)
def test_a_dataset_that_a_run_would_refuse_is_refused_beforehand(service, dataset, message):
    create_datasets(service, **dataset)
    assert message in full_text(fault_of(service.warehouse().require_creatable))
