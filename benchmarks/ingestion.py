"""The ingestion layer at the users' size, through one incident and its repair, on a real OpenSearch."""

import json
import shutil
import uuid
from datetime import timedelta
from functools import partial

from benchmarks import world
from benchmarks.measuring import CONSISTENCIA, measure, script, show, show_table
from consistencia_assets.core.times import epoch_millis
from consistencia_assets_tests.support.opensearch import Adapter, as_elasticsearch
from consistencia_assets_tests.support.pipeline import PubSubServer
from consistencia_assets_tests.support.servers import serve

END = world.NOW.replace(hour=7, minute=0)
WINDOW = [epoch_millis(END - timedelta(days=90)), epoch_millis(END)]
RUN = ["run", "ingestion", "--json"]
# A copy of an invoice gets a uuid of its own by its first letter.
COPY = "IF(copy = 0, uuid, chr(70 + copy::INT) || uuid[2:])"

# The pairs that the next day lacks, those that are new on it, and all that are written on it: 4% of the documents.
GONE = "n IN (SELECT n FROM pairs WHERE lost ORDER BY md5('gone' || n) LIMIT 47)"
NEW = f"issuedat >= TIMESTAMPTZ '{END - timedelta(days=1)}'"
WRITTEN = f"({NEW} OR chance(n, 'written') < 0.03)"


class Scenarios:
    def __init__(self, folder, server_url, elk_host, *, repeats, uuids, against):
        self.folder, self.server_url = folder, server_url
        self.repeats, self.uuids, self.against = repeats, uuids, against
        self.settings = {
            "CONSISTENCIA_HOME": folder / "home",
            "DUCKDB_PATH": folder / "warehouse.duckdb",
            "ELK_HOST": elk_host,
            "CONSISTENCIA_NOW": world.NOW.isoformat(),
        }

    def build(self):
        world.write_log(self.folder, self.uuids)
        world.create_indices(self.server_url, [*world.index_names(), "empty"])
        world.write_documents(self.server_url, self.folder, "NOT lost")
        # Warms the server, and creates the Dagster instance.
        self._run(exits=1)

    def incident(self):
        world.write_lost_history(self.folder, self.uuids)
        self._beside_the_others("incident", "lost", self.against, with_old_losses=True)
        self._execute("DROP TABLE syntage.with_old_losses")

    def clean_day(self):
        self._beside_the_others("clean day", "false")

    def next_day(self):
        """The day before, the index was whole. Since then 4% of it was written, at any date, and 47 documents went."""
        world.write_documents(self.server_url, self.folder, "lost")
        world.delete_documents(self.server_url, self.folder, NEW)
        warehouse, yesterday = self.folder / "warehouse.duckdb", self.folder / "yesterday.duckdb"
        self._run(exits=0, REPORT_DATASET="daily", CONSISTENCIA_NOW=(world.NOW - timedelta(days=1)).isoformat())
        shutil.copy(warehouse, yesterday)
        world.write_documents(self.server_url, self.folder, WRITTEN)
        world.delete_documents(self.server_url, self.folder, GONE)
        gone, adapter = GONE.replace("pairs", "truth.pairs"), Adapter(self.server_url)
        [(lost,)] = self._execute(f"SELECT count(*) FROM truth.pairs WHERE {gone}")

        def renewing():
            shutil.copy(yesterday, warehouse)
            return self._exact_run(gone, dataset="daily", ELK_HOST=host)

        # A dry run with nothing kept lists the window as plainly as can be.
        whole = [*CONSISTENCIA, *RUN, "--dry-run"]
        with serve(as_elasticsearch(adapter)) as host:
            contenders = {
                "`consistencia run ingestion`": renewing,
                "a first run": partial(self._exact_run, gone, ELK_HOST=host),
                "a whole listing, as a dry run": partial(
                    measure, whole, {**self.settings, "ELK_HOST": host, "REPORT_DATASET": _new_name()}, 1
                ),
                "counts by RFC, less collisions": partial(self._peer, "count_peer", lost, ELK_HOST=host),
            }
            runs, pulled = {name: [] for name in contenders}, {}
            for _ in range(self.repeats):
                for name, run in contenders.items():
                    before = adapter.bytes_answered
                    runs[name].append(run())
                    pulled[name] = f"{lost:,} missing, from {(adapter.bytes_answered - before) / 10**6:,.1f} MB"
        show_table("next day", {name: (runs[name], pulled[name]) for name in contenders})
        world.write_documents(self.server_url, self.folder, GONE)

    def values(self):
        """`webhook_uuid` is not mapped, so it is read from `_source`, as an amount that is a `float` would be."""
        named = "status,total,currency,webhook_uuid"
        show("values, one of them from _source", self._exact_run("lost", COMPARE_COLUMNS=named))
        [(invoice,)] = self._execute("SELECT min(id) FROM truth.pairs WHERE has_document AND NOT lost")
        runs = [measure([*CONSISTENCIA, "where", invoice, "--json"], self.settings) for _ in range(self.repeats)]
        assert [json.loads(runs[0].output)[name]["state"] for name in ("log", "index")] == ["found", "found"]
        show("where", *runs)

    def history(self):
        self._execute(f"""
            CREATE TABLE syntage.with_history AS
            SELECT {COPY} AS uuid, id, rfc, issuedat - age AS issuedat, updatedat - age AS updatedat,
                load_dts - age AS load_dts
            FROM (SELECT copy, copy * INTERVAL 100 DAY AS age FROM range(11) AS copies(copy)), syntage.invoices
        """)
        show("ten times the history outside the window", self._exact_run("lost", LOG_TABLE="syntage.with_history"))
        self._execute("DROP TABLE syntage.with_history")

    def all_lost(self):
        show("an index that has lost everything", self._exact_run("true", ELK_INDICES="empty"))

    def tenfold(self):
        """The look by id goes to an empty index, so this listing has a document for both parties of an invoice."""
        for copies in (1, 10):
            listing = self.folder / "listing.parquet"
            self._execute(f"""
                CREATE TABLE syntage.copied AS
                SELECT {COPY} AS uuid, id, rfc, issuedat, updatedat, load_dts
                FROM range({copies}) AS copies(copy), syntage.invoices;
                COPY (
                    SELECT 'empty' AS index_name, lower({COPY}) AS uuid, lower(rfc) AS rfc,
                        issuedat + INTERVAL 30 MINUTE AS updatedat, NULL::VARCHAR AS document_id
                    FROM range({copies}) AS copies(copy), truth.pairs WHERE NOT (lost AND copy = 0)
                ) TO '{listing}'
            """)
            command = script("generated_listing", listing)
            run = self._exact_run("lost", command, LOG_TABLE="syntage.copied", ELK_INDICES="empty")
            show(f"{copies * self.uuids:,} uuids, from a generated listing", run)
            self._execute("DROP TABLE syntage.copied")

    def repair(self):
        self._run(exits=1, REPORT_DATASET="report")
        lost = {found for (found,) in self._execute("SELECT id FROM truth.pairs WHERE lost")}
        arrived, steps = set(), []
        with PubSubServer() as topic:
            settings = {**self.settings, **{name.upper(): value for name, value in topic.settings.items()}}

            def deliver(messages):
                ids = [message["id"] for message in messages]
                world.write_documents(self.server_url, self.folder, "id IN (SELECT unnest(?))", ids)
                arrived.update(ids)

            # The canaries arrive at once. The rest are written between the commands, on the pipeline's own time.
            topic.fault = lambda batch: None if topic.messages else deliver(batch)
            for tag, dropped_per_thousand in (("first", 15), ("second", 0)):
                missing = lost - arrived
                steps.append(measure([*CONSISTENCIA, "reprocess", "--tag", tag], settings))
                steps.append(measure([*CONSISTENCIA, "reprocess", "--tag", tag, "--publish"], settings))
                assert sorted(message["id"] for message in topic.messages) == sorted(missing)
                deliver([one for n, one in enumerate(topic.messages) if n % 1000 < 1000 - dropped_per_thousand])
                steps.append(measure([*CONSISTENCIA, "verify"], settings, exits=int(arrived != lost)))
                print(f"  {tag} pass: {len(missing):,} sent, {len(lost - arrived):,} left", flush=True)
                topic.messages.clear()
        assert self._execute("SELECT count(*) FROM report.faltantes_persistentes") == [(0,)]
        [(rfcs,)] = self._execute("SELECT count(DISTINCT rfc) FROM report.faltantes_historial")
        seconds, peak = sum(step.seconds for step in steps), max(step.megabytes for step in steps)
        print(f"repair of {len(lost):,} gaps of {rfcs} RFCs: {seconds:.1f} s, {peak:,.0f} MB.", flush=True)

    def ageing(self):
        """A first day, against a report that has 400 days and four such incidents. Needs `repair` before it."""
        self._execute(_AGE_THE_REPORT)
        for name, dataset in (("first day", "young"), ("after 400 days", "report")):
            settings = {**self.settings, "REPORT_DATASET": dataset}
            show(f"{name}: run", self._run(exits=0, REPORT_DATASET=dataset))
            show(f"{name}: status", *(measure([*CONSISTENCIA, "status"], settings) for _ in range(self.repeats)))
            print(f"{name}: ticks: {measure(script('sensor_tick'), settings).output}", flush=True)
        show("--help", *(measure([*CONSISTENCIA, "--help"], self.settings) for _ in range(self.repeats)))

    def transform(self):
        self._execute("""
            CREATE SCHEMA IF NOT EXISTS advanced_analytics;
            CREATE OR REPLACE TABLE advanced_analytics.invoices AS
            SELECT id, rfc, issuedat, issuedat + INTERVAL 30 MINUTE AS updatedat FROM truth.pairs WHERE n % 4100 > 0
        """)
        settings = {**self.settings, "REPORT_DATASET": "transformed", "MODEL_LAG_HOURS": 0}
        runs = [
            measure([*CONSISTENCIA, "run", "transform", "--now", "--json"], settings, 1) for _ in range(self.repeats)
        ]
        summary = json.loads(runs[0].output)
        assert [(summary["faltantes"],)] == self._execute("SELECT count(*) FROM truth.pairs WHERE n % 4100 = 0")
        show("transform", *runs, remark=f"{summary['faltantes']:,} missing of {summary['bq_count']:,}.")

    def _beside_the_others(self, day, missing, against=None, with_old_losses=False):
        """Every run's answer is checked, the peers' too."""
        [(lost, documents)] = self._execute(
            f"SELECT count(*) FILTER ({missing}), count(*) FILTER (has_document AND NOT {missing}) FROM truth.pairs"
        )
        by_id = f"exactly {lost:,}, by id"
        contenders = {"`consistencia run ingestion`": (partial(self._exact_run, missing), by_id)}
        contenders["with `COMPARE_COLUMNS=none`"] = (partial(self._exact_run, missing, COMPARE_COLUMNS="none"), by_id)
        if with_old_losses:
            [(old,)] = self._execute("SELECT count(*) FROM truth.old_losses")
            run = partial(self._exact_run, missing, also="truth.old_losses", LOG_TABLE="syntage.with_old_losses")
            contenders["with recent writes lost outside the window too"] = (run, f"{by_id}, and the {old:,} outside")
        if against:
            other = {
                "PYTHONPATH": against,
                "CONSISTENCIA_HOME": self.folder / "other-home",
                # So that nothing is written to that checkout.
                "PYTHONPYCACHEPREFIX": self.folder / "other-bytecode",
            }
            # Compiles it and creates its Dagster instance, as `build` did for ours.
            self._exact_run(missing, **other)
            contenders[f"the same, from `{against.name}`"] = (partial(self._exact_run, missing, **other), by_id)
        contenders |= {
            "a bare listing, kept nowhere": (partial(self._peer, "bare_listing", documents), "none"),
            "`helpers.scan`, pandas and datacompy": (partial(self._peer, "pandas_peer", lost), f"{lost:,}, with uuids"),
            "counts by RFC, less collisions": (partial(self._peer, "count_peer", lost), f"{lost:,}, and no id"),
        }
        runs = {name: [] for name in contenders}
        # In turns, so that a slow minute falls on all alike.
        for _ in range(self.repeats):
            for name, (run, _answer) in contenders.items():
                runs[name].append(run())
        show_table(day, {name: (runs[name], answer) for name, (_run, answer) in contenders.items()})

    def _peer(self, name, expected, **settings):
        run = measure(script(name, *WINDOW), {**self.settings, **settings})
        assert int(run.output) == expected, f"{name} says {run.output}, and should say {expected}"
        return run

    def _run(self, exits, command=CONSISTENCIA, **settings):
        """Into a report of its own unless told otherwise, so that it has all to publish."""
        return measure([*command, *RUN], {**self.settings, "REPORT_DATASET": _new_name(), **settings}, exits)

    def _exact_run(self, missing, command=CONSISTENCIA, dataset=None, also=None, **settings):
        """Checks that the run names just the pairs that meet the SQL condition `missing`, and those in `also`."""
        dataset = dataset or _new_name()
        run = self._run(int(missing != "false"), command, REPORT_DATASET=dataset, **settings)
        named = f"SELECT rfc, uuid, id FROM {dataset}.invoices_ingestion_consistency_missing"
        planted = f"SELECT lower(rfc), lower(uuid), id FROM truth.pairs WHERE {missing}"
        if also:
            planted = f"({planted} UNION ALL SELECT lower(rfc), lower(uuid), id FROM {also})"
        assert not self._execute(f"({named} EXCEPT ALL {planted}) UNION ALL ({planted} EXCEPT ALL {named}) LIMIT 1")
        assert not json.loads(run.output).get("diferentes")
        self._execute(f"DROP SCHEMA {dataset} CASCADE")
        return run

    def _execute(self, statements):
        with world.connect(self.folder / "warehouse.duckdb") as db:
            db.execute(f"ATTACH '{self.folder / 'truth.duckdb'}' AS truth (READ_ONLY)")
            return db.execute(statements).fetchall()


def _new_name():
    return f"report_{uuid.uuid4().hex[:8]}"


def _aged(table, days, *replaced):
    older = ["run_id || day AS run_id", *replaced]
    return f"INSERT INTO report.{table} SELECT t.* REPLACE ({', '.join(older)}) FROM report.{table} AS t, {days};"


_EVERY_DAY = "range(1, 401) AS days(day)"
# Three more incidents, each seen on three days.
_INCIDENT_DAYS = "(SELECT unnest([100, 101, 102, 200, 201, 202, 300, 301, 302]) AS day)"
_INCIDENTS = "(SELECT unnest([100, 200, 300]) AS day)"
_EARLIER, _OTHER_GAP = "run_at - day * INTERVAL 1 DAY AS run_at", "md5(gap_id || day // 100) AS gap_id"
_AGE_THE_REPORT = "".join(
    [
        _aged("invoices_ingestion_consistency_summary", _EVERY_DAY, _EARLIER, "secuencia - day AS secuencia"),
        _aged("invoices_ingestion_consistency_detail", _EVERY_DAY, _EARLIER),
        _aged("invoices_ingestion_consistency_missing", _INCIDENT_DAYS, _EARLIER),
        _aged("faltantes_avistamientos", _INCIDENT_DAYS, _EARLIER, _OTHER_GAP),
        _aged("faltantes_cierres", _INCIDENTS, _EARLIER, _OTHER_GAP),
        _aged("invoices_reprocess_attempts", _INCIDENTS, _EARLIER.replace("run_at", "sent_at"), _OTHER_GAP),
    ]
)
