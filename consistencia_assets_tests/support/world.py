"""A small world for one test: a warehouse, a simulated index, and a clock."""

import io
import os
import re
import subprocess
import sys
import textwrap
import uuid
from collections import namedtuple
from contextlib import ExitStack, chdir, closing, redirect_stderr, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from unittest.mock import patch

import dagster as dg
import httpx
import pytest

from consistencia_assets.cli.app import main
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.run import Request
from consistencia_assets.core.settings import settings_from
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.commands.instance import open_instance
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo import syntage
from consistencia_assets.demo.cluster import SimulatedCluster
from consistencia_assets.project.loading import load_project
from consistencia_assets.systems.elasticsearch.cluster import Cluster
from consistencia_assets.systems.syntage.api import SyntageApi
from consistencia_assets.tracking.investigation.investigate import investigate
from consistencia_assets.tracking.investigation.investigation import Question
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.layers.layer import gaps_of
from consistencia_assets.tracking.layers.verify import verify
from consistencia_assets.tracking.repair.repair import Repair
from consistencia_assets_tests.support.opensearch import as_elasticsearch
from consistencia_assets_tests.support.pipeline import Pipeline
from consistencia_assets_tests.support.servers import Reply, over_http, serve
from consistencia_assets_tests.support.warehouses import BigQueryHand, DuckDBHand

SECOND, MINUTE, HOUR, DAY = (timedelta(**{unit: 1}) for unit in ("seconds", "minutes", "hours", "days"))
# A Friday, 04:05 in Mexico City.
NOW = datetime(2026, 7, 24, 10, 5, tzinfo=UTC)
WINDOW_END = datetime(2026, 7, 24, 7, tzinfo=UTC)
WINDOW_LOWER = WINDOW_END - 90 * DAY
ISSUED = NOW - 10 * DAY
RUNS = "consistencia_ejecuciones"
LOG_COLUMNS = (
    "uuid STRING, id STRING, rfc STRING, issuedat TIMESTAMP, createdat TIMESTAMP, updatedat TIMESTAMP,"
    " load_dts TIMESTAMP, webhook_uuid STRING"
)


def row(uuid, rfc, **fields):
    """A row of the log."""
    invoice_id = f"id-{uuid}-{rfc}".replace(" ", "").lower()
    times = {"issuedat": ISSUED, "createdat": ISSUED, "updatedat": ISSUED, "load_dts": ISSUED + MINUTE}
    return {"uuid": uuid, "id": invoice_id, "rfc": rfc, **times, "webhook_uuid": "hook", **fields}


def invoice(uuid, rfc="A", total="100.50", **fields):
    """A row of a log that has values."""
    return row(uuid, rfc, **{"status": "VIGENTE", "total": total and Decimal(total), "currency": "MXN", **fields})


HEALTHY = (row("h1", "HEALTHY1"), row("h2", "HEALTHY1"), row("h3", "HEALTHY2"))


def source_of(logged):
    """The document that the pipeline makes of a row."""
    plain = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in logged.items()}
    return {name: _as_json(value) for name, value in plain.items() if name != "load_dts"}


def _as_json(value):
    return float(value) if isinstance(value, Decimal) else value


def invoice_of(logged):
    return syntage.Invoice(*(_as_json(logged.get(name)) for name in syntage.Invoice._fields))


def counts(detail):
    """The counts of a row that are not zero."""
    return {name: value for name, value in detail.items() if type(value) is int and value}


Unpublished = namedtuple("Unpublished", "layer systems work run result")


class World(ExitStack):
    def __init__(self, folder, **settings):
        super().__init__()
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.now = NOW
        self.given = {
            "consistencia_home": folder / "home",
            "elk_host": "http://index.invalid",
            "syntage_url": syntage.URL,
            "syntage_api_key": syntage.KEY,
            "syntage_rate_limit": 5000,
            **settings,
        }
        self.syntage = syntage.SimulatedSyntage()
        # Each invoice by its id, as the pipeline would fetch it.
        self.known = {}
        self.syntage_requests = []
        # Given each request to Syntage; returns a reply to send instead, or None.
        self.syntage_fault = lambda request: None
        self.cluster = SimulatedCluster()
        self.cluster.create_index("invoices")
        # Given each request to the index and its reply; returns the reply to send.
        self.elk_fault = lambda request, reply: reply
        self.hand = (BigQueryHand if self.settings.gcp_project_id else DuckDBHand)(self.settings)
        self.callback(self.hand.close)
        self.hand.create(self.settings.log_table, LOG_COLUMNS)
        self._serving, self._value_columns = False, ""

    @property
    def settings(self):
        # Copied past validation, which would refuse a set clock with BigQuery.
        return settings_from(**self.given).model_copy(update={"consistencia_now": self.now})

    @property
    def project(self):
        with chdir(self.folder):
            return load_project(self.settings)

    def declare(self, text):
        (self.folder / "consistencia.yaml").write_text(textwrap.dedent(text), encoding="utf-8")

    def connect(self, settings=None):
        systems = self.project.connect(settings or self.settings)
        if self._serving:
            return systems
        return replace(
            systems,
            make_elk=lambda settings: Cluster(settings, self.cluster.node_class()),
            make_syntage=lambda settings: SyntageApi(settings, httpx.MockTransport(self._answer_syntage)),
        )

    def systems(self):
        return self.enter_context(closing(self.connect()))

    def log(self, *rows):
        self.known.update({logged["id"]: logged for logged in rows})
        with self.warehouse_lock():
            self.hand.insert(self.settings.log_table, list(rows))

    def warehouse_lock(self):
        return file_lock(self.given["consistencia_home"], "duckdb", wait=MINUTE)

    def index(self, *rows, into="invoices"):
        for logged in rows:
            self.cluster.write(into, logged["uuid"], logged["rfc"].lower(), source_of(logged))

    def deliver(self, *rows):
        """As the pipeline does when all is well."""
        self.issue(*rows)
        self.log(*rows)
        self.index(*rows)

    def issue(self, *rows):
        for logged in rows:
            self.known[logged["id"]] = logged
            self.syntage.add(invoice_of(logged))

    def with_values(self):
        """Its log and its model get the columns that are compared by default."""
        self._value_columns = ", status STRING, total NUMERIC, currency STRING"
        self.hand.create(self.settings.log_table, LOG_COLUMNS + self._value_columns)
        return self

    def model(self, *rows):
        columns = f"id STRING, rfc STRING, issuedat TIMESTAMP, updatedat TIMESTAMP{self._value_columns}"
        self.hand.create(self.settings.model_table, columns)
        kept = [{name: given.get(name) for name in columns.split()[::2]} for given in rows]
        self.hand.insert(self.settings.model_table, kept)

    def with_healthy_invoices(self):
        self.deliver(*HEALTHY)
        return self

    def find(self, layer="ingestion", rfcs=(), **request):
        """The steps before publishing, without Dagster."""
        layer, systems = self.project.named(layer), self.systems()
        reading = layer.open_run(str(uuid.uuid4()), Request(groups=rfcs, **request), systems.settings)
        work = layer.work_area(systems, reading)
        layer.take_snapshots(systems, work, reading)
        return Unpublished(layer, systems, work, reading, layer.compare(systems, work, reading))

    def run(self, layer="ingestion", **request):
        found = self.find(layer, **request)
        outcome = life_cycle.publish(*found)
        found.work.drop_all()
        return outcome

    def verify(self, **options):
        return verify(self.systems(), self.project.layers, **options)

    def investigate(self, **question):
        return self.enter_context(investigate(self.systems(), self.project.layers, Question(**question)))

    def repair(self):
        return Repair(self.systems(), self.project.layers)

    def table(self, name, where="TRUE"):
        with self.warehouse_lock():
            return self.hand.execute(f"SELECT * FROM {self.settings.report_dataset}.{name} WHERE {where}")

    def published(self, outcome, part):
        return self.table(outcome.findings.report.tables[part].name, f"run_id = '{outcome.summary['run_id']}'")

    def detail(self, outcome):
        return {found["rfc"]: found for found in self.published(outcome, "detail")}

    def gaps(self, view="faltantes_persistentes"):
        gaps_of(self.systems(), self.project.layers).refresh_views()
        return sorted(self.table(view), key=lambda gap: (gap["first_seen"], gap["rfc"], gap["id"] or ""))

    def row_counts(self):
        """Of every table in the report that has rows, but for the ledger of runs and its view, where each adds one."""
        names = sorted(set(self.hand.tables(self.settings.report_dataset)) - {RUNS, "consistencia_runs"})
        sizes = {name: len(self.table(name)) for name in names}
        return {name: size for name, size in sizes.items() if size}

    def serve(self):
        """Puts the simulated systems on loopback, for other processes and for faults."""
        if not self._serving:
            self.given["elk_host"] = self.enter_context(serve(as_elasticsearch(self._answer_elk)))
            self.given["syntage_url"] = self.enter_context(serve(over_http(self._answer_syntage)))
            self._serving = True
        return self

    def _answer_elk(self, request):
        status, body = self.cluster.answer(request.method, request.target, request.body)
        return self.elk_fault(request, Reply.of(body, status))

    def _answer_syntage(self, request):
        self.syntage_requests.append(request)
        return self.syntage_fault(request) or self.syntage.answer(request)

    def environment(self, **changes):
        settings = self.serve().settings
        if settings.gcp_project_id:
            settings = settings_from(**self.given)
        chosen = {*map(str.upper, self.given), *self.given.get("named", ()), "CONSISTENCIA_NOW"}
        return {**os.environ, **{k: v for k, v in settings.as_environment().items() if k in chosen}, **changes}

    def start(self, *arguments, **environment):
        command = [sys.executable, "-m", "consistencia_assets.cli", *arguments]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": self.folder}
        process = self.enter_context(subprocess.Popen(command, env=self.environment(**environment), **options))
        self.callback(process.kill)
        return process

    def cli(self, *arguments, **environment):
        """The command, in this process, which spares it the imports."""
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            patch.dict(os.environ, self.environment(**environment)),
            patch.object(sys, "argv", ["consistencia", *arguments]),
            chdir(self.folder),
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        return subprocess.CompletedProcess(arguments, ended.value.code, stdout.getvalue(), stderr.getvalue())

    def instance(self):
        return self.enter_context(open_instance(self.settings))

    def kept_by_dagster(self):
        """Every byte of its instance, which must have a run in it."""
        runs, home = self.instance().get_runs(), self.settings.consistencia_home / "dagster"
        kept = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
        assert runs[0].run_id.encode() in kept
        return kept

    def definitions(self, **options):
        return definitions_of(self.setup(), **options)

    def setup(self):
        return Setup(self.settings, self.project, self.connect)

    def tick(self, sensor="alerts", cursor=None):
        """With definitions and an instance of its own, as after a restart."""
        definitions = self.definitions()
        with dg.build_sensor_context(self.instance(), cursor, resources=definitions.resources) as context:
            return definitions.resolve_sensor_def(sensor).evaluate_tick(context)

    def start_pipeline(self):
        """Pub/Sub on loopback, and behind it a pipeline that writes this world's sinks."""
        pipeline = self.enter_context(Pipeline(self))
        self.given |= pipeline.settings
        return pipeline


def unwrapped(output):
    """What `status` or `investigate` printed, with each indented line joined to the line that it continues."""
    return re.sub(r"\n +", " ", output)


def one_error(result):
    """The message of a command that could not tell. `status` indents the lines that continue a long one."""
    assert result.returncode == 2, result
    assert "Traceback" not in result.stderr
    [message] = [line for line in unwrapped(result.stderr).splitlines() if line.startswith("Error: ")]
    assert "Unexpected" not in message
    return message
