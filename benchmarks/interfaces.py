"""Every feature through each interface that people call, on a small and a large input. It needs no installed server."""

import json
import os
import resource
import sys
import time

import duckdb
import yaml

from benchmarks.measuring import _OFFLINE, CHECKOUT, CONSISTENCIA, measure, script, show
from consistencia_assets.defs.commands.instance import LOCATION
from consistencia_assets_tests.support.dagster_ui import consistencia, graphql
from consistencia_assets_tests.support.servers import wait_until
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import ISSUED, World, invoice

DELIVERED = 300
# Invoices lost, their RFCs, and earlier runs.
INVOICES = {"5 gaps": (5, 5, 3), "100,000 gaps and 400 days of hourly runs": (100_000, 500, 9_600)}
# Comparisons, feeds, rows of the first comparison, and earlier runs of each.
DECLARED = {"1 comparison of 100 rows": (1, 0, 100, 3), "50 comparisons, 40 feeds and 400 days": (50, 40, 500_000, 400)}
# The column that names the comparison, and any further time.
_RUNS_OF_COMPARISONS = {"consistencia_ejecuciones": ("layer", "recorded_at"), "comparison_runs": ("comparison",)}
_LOAD = (
    "from consistencia_assets.definitions import defs; repository = defs.get_repository_def();"
    " repository.load_all_definitions(); print(len(repository.get_all_jobs()), 'jobs')"
)


def interfaces(folder, repeats):
    """Only what takes about a second is repeated."""
    for n, (title, sizes) in enumerate(INVOICES.items()):
        with World(folder / f"invoices{n}", duckdb_path=folder / f"invoices{n}" / "warehouse.duckdb") as world:
            of_invoices(Timer(title, invoice_world(world, *sizes[:2]), repeats), world, *sizes, daemon=not n)
    for n, (title, sizes) in enumerate(DECLARED.items()):
        given = declared_world(folder / f"declared{n}", *sizes[:3])
        of_declared(Timer(title, given, repeats), *sizes, daemon=bool(n))


class Timer:
    def __init__(self, title, settings, repeats):
        self.title, self.settings, self.repeats = title, settings, repeats

    def __call__(self, typed, exits, says, *, is_quick=False, name=None, **settings):
        """A command, whose output must have the text `says`."""
        command = [*CONSISTENCIA, *typed.split()] if isinstance(typed, str) else typed
        before = _processor_seconds()
        runs = [measure(command, self.settings | settings, exits) for _ in range(self.repeats if is_quick else 1)]
        assert all(says in run.output for run in runs), runs
        remark = f"{(_processor_seconds() - before) / len(runs):.2f} s of CPU."
        show(f"{self.title}: {name or typed}", *runs, remark=remark)
        return runs[-1].output

    def ticks(self, says):
        print(f"  {self(script('sensor_tick'), 0, says, name='a process that ticks each sensor twice')}", flush=True)

    def under_the_daemon(self, job, tags="[]"):
        """From the launch to the end of the run, with the wait in the queue."""
        given = {name: str(value) for name, value in self.settings.items()}
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(CHECKOUT), **_OFFLINE, **given}
        selector = f'{{repositoryLocationName: "{LOCATION}", repositoryName: "__repository__", jobName: "{job}"}}'
        launch = f"launchRun(executionParams: {{selector: {selector}, executionMetadata: {{tags: {tags}}}}})"
        started = time.time()
        with consistencia("ui", self.settings["CONSISTENCIA_HOME"].parent, environment) as url:
            launched = time.time()
            reply = graphql(url, f"mutation {{ {launch} {{ ... on LaunchRunSuccess {{ run {{ id }} }} }} }}")
            run_id = reply["launchRun"]["run"]["id"]

            def ended():
                query = f'{{ runOrError(runId: "{run_id}") {{ ... on Run {{ status startTime endTime }} }} }}'
                run = graphql(url, query)["runOrError"]
                return run["endTime"] and run

            run = wait_until(ended, f"the job {job}")
        assert run["status"] == "SUCCESS", run
        times = f"{run['endTime'] - launched:.1f} s, of which it ran {run['endTime'] - run['startTime']:.1f} s"
        print(f"{self.title}: the job {job} under the daemon: {times}. The UI started in {launched - started:.1f} s.")

    def execute(self, statements):
        with duckdb.connect(self.settings["DUCKDB_PATH"]) as warehouse:
            warehouse.execute(statements)


def invoice_world(world, lost, rfcs):
    """Returns its settings."""
    world.with_values().start_pipeline()
    world.given |= {"alert_urls": Webhook(world).url, "elk_retention_days": 365}
    delivered = [invoice(f"u{n}", f"BEN{n % rfcs:06}AB1") for n in range(DELIVERED)]
    world.deliver(*delivered)
    world.model(*delivered)
    world.hand.create("syntage.items", "id STRING, rfc STRING")
    with duckdb.connect(world.settings.duckdb_path) as warehouse:
        warehouse.execute(f"""
            INSERT INTO syntage.invoices BY NAME
            SELECT 'lost' || n AS uuid, 'id' || n AS id, printf('BEN%06dAB1', n % {rfcs}) AS rfc,
                TIMESTAMPTZ '{ISSUED}' - to_days(n::INT % 70) AS issuedat, issuedat AS createdat,
                issuedat AS updatedat, issuedat AS load_dts, 'VIGENTE' AS status, n AS total, 'MXN' AS currency
            FROM range({lost}) AS numbers(n)""")
    return {**world.serve().settings.as_environment(), "CONSISTENCIA_HOME": world.settings.consistencia_home}


def of_invoices(timed, world, lost, rfcs, earlier, *, daemon):
    missing = f'"faltantes_uuid": {lost},'
    timed("run ingestion --json", 1, missing, name="run ingestion, the first")
    timed.execute(_with_history("consistencia_ejecuciones", earlier, "1 HOUR", "recorded_at"))
    timed.execute(_with_history("invoices_ingestion_consistency_summary", earlier, "1 HOUR"))
    timed("run ingestion --json --now", 1, missing, name="run ingestion, a later one")
    timed("run ingestion --json", 1, missing, name="likewise, in a new home", CONSISTENCIA_HOME=world.folder / "new")
    timed("status --json", 1, f'"open_gaps": {lost},', name="status, the first in its home")
    timed("status --json", 1, f'"open_gaps": {lost},', name="status", is_quick=True)
    timed("doctor", 0, "Dagster")
    timed("investigate", 0, f"{lost:,} ")
    timed("where lost3 --json", 0, '"estado": "abierto"', name="where", is_quick=True)
    timed("reprocess", 0, f"{lost:,} messages")
    timed("ack lost3 --reason known", 0, "acknowledged 1 gap", name="ack")
    world.index(invoice("lost0", "BEN000000AB1", total="0", id="id0"))
    timed("verify", 1, f"1 gap closed now, {lost - 2:,} open")
    timed.ticks("No persistent gap is due")
    if daemon:
        timed.under_the_daemon("ingestion", f'[{{key: "dagster/partition", value: "{world.now.date()}"}}]')


def declared_world(folder, comparisons, feeds, rows):
    """Each copy lacks its row 7. No feed is run, so nothing listens at their database's address."""
    folder.mkdir()
    with duckdb.connect(folder / "warehouse.duckdb") as warehouse:
        warehouse.execute("CREATE SCHEMA shop; CREATE SCHEMA raw")
        for n in range(comparisons):
            warehouse.execute(f"""
                CREATE TABLE shop.t{n} AS
                SELECT id, md5(id::TEXT) AS note, id / 4 AS amount FROM range({100 if n else rows}) AS numbers(id);
                CREATE TABLE raw.t{n} AS FROM shop.t{n} WHERE id != 7""")
        warehouse.execute(f"COPY (FROM shop.t0 LIMIT 100) TO '{folder / 'a.csv'}'")
        warehouse.execute(f"COPY (FROM raw.t0 LIMIT 99) TO '{folder / 'b.csv'}'")
    _declare(folder, comparisons, feeds)
    where = {"CONSISTENCIA_HOME": folder / "home", "DUCKDB_PATH": folder / "warehouse.duckdb"}
    return {**where, "SHOP_URL": "postgresql://127.0.0.1:9/shop"}


def of_declared(timed, comparisons, feeds, rows, earlier, *, daemon):
    timed("diff shop.t0 raw.t0 --key id --json", 1, '"missing": 1,', name=f"diff of {rows:,} rows", is_quick=True)
    if not feeds:
        timed("diff a.csv b.csv --key id --json", 1, '"missing": 1,', name="diff of two CSV files", is_quick=True)
    timed("run c0 --json", 1, '"missing": 1,', name="run of a comparison, the first")
    others = [*(f"c{n}" for n in range(1, comparisons)), *(f"f{n}" for n in range(feeds))]
    for table, (name, *times) in _RUNS_OF_COMPARISONS.items():
        copies = f"SELECT t.* REPLACE (other AS {name}) FROM report.{table} AS t, unnest({others}::TEXT[]) AS u(other)"
        timed.execute(f"INSERT INTO report.{table} {copies}; {_with_history(table, earlier, '1 DAY', *times)}")
    # Dagster has seen none of those runs, so the next one reports the checks of every layer, as in a new home.
    timed("run c0 --json", 1, '"missing": 1,', name="run of a comparison, with every layer new to Dagster")
    timed("run c0 --json", 1, '"missing": 1,', name="run of a comparison, a later one")
    timed("status --json", 1, '"open_gaps": 1,', name="status, the first in its home")
    shown = timed("status --json", 1, '"open_gaps": 1,', name="status", is_quick=True)
    assert len(json.loads(shown)["layers"]) == comparisons + feeds
    timed("investigate", 0, "c0 has 1 open gap: 1 missing.")
    timed("verify", 1, "0 gaps closed now, 1 open")
    timed("ack 7 --layer c0 --reason known", 0, "acknowledged 1 gap", name="ack")
    jobs = comparisons + feeds + 2 * bool(feeds) + 5
    timed([sys.executable, "-c", _LOAD], 0, f"{jobs} jobs", name="loading the definitions")
    timed.ticks("0 new alerts")
    # Their database is not there, which `doctor` would wait for, and their cycle too.
    _declare(timed.settings["CONSISTENCIA_HOME"].parent, comparisons, 0)
    timed("doctor", 0, f"c{comparisons - 1} ", name="doctor, without feeds")
    if daemon:
        timed.under_the_daemon("c0")


def _declare(folder, comparisons, feeds):
    def comparison(n):
        return {"source": {"table": f"shop.t{n}"}, "target": {"table": f"raw.t{n}"}, "key": "id"}

    def feed(n):
        source = {"connection": "SHOP_URL", "table": f"public.f{n}"}
        return {"source": source, "target": f"raw.f{n}", "key": "id", "checks": {"positive": "amount >= 0"}}

    declared = {
        "timezone": "America/Mexico_City",
        "comparisons": {f"c{n}": comparison(n) for n in range(comparisons)},
        "feeds": {f"f{n}": feed(n) for n in range(feeds)},
    }
    (folder / "consistencia.yaml").write_text(yaml.safe_dump(declared, sort_keys=False))


def _with_history(table, runs, apart, *times):
    """Copies the table's rows back in time."""
    earlier = [f"{name} - n * INTERVAL {apart} AS {name}" for name in ("run_at", *times)]
    own = "report_run_id || n AS report_run_id" if times else "secuencia - n AS secuencia"
    columns = ", ".join(["run_id || n AS run_id", own, *earlier])
    return f"INSERT INTO report.{table} SELECT t.* REPLACE ({columns}) FROM report.{table} t, range(1, {runs + 1}) r(n)"


def _processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
