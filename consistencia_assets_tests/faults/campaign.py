"""Days of detection and repair in a random world, each with a fault, and the promises that must hold."""

import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from random import Random

import grpc

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.repair.plan import Choice
from consistencia_assets.invoices.repair.reprocess import reprocess
from consistencia_assets_tests.layers import definitions
from consistencia_assets_tests.support.indices import lose_a_shard, time_out
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import DAY, HOUR, counts, one_error, row

PREFIX = "invoices_ingestion_consistency"
RFCS = ["A", "B", "Ñ&", "BIG"]


class Campaign:
    def __init__(self, world, seed):
        self.world, self.random = world.serve(), Random(seed)
        self.pipeline = world.start_pipeline()
        world.given["elk_retention_days"] = 90
        world.cluster.create_index("invoices-big")
        self.log, self.documents = [], {}
        self.checked_runs, self.ever_reported = set(), set()
        self._watch_the_sinks()

    def run(self):
        faults = [getattr(self, name) for name in sorted(vars(Campaign)) if name.startswith("fault_")]
        for fault in [lambda: None, *self.random.sample(faults, len(faults))]:
            self._a_day_passes()
            fault()
            self._check()
            self._require_a_clean_run()

    # The faults. Each strikes a run or a repair.

    def fault_killed_in_a_run(self):
        self._killed(str(self.random.randrange(32)), "run", "ingestion")

    def fault_killed_in_the_transaction(self):
        self._killed(self.random.choice(["insert_missing", "insert_new_sightings"]), "run", "ingestion")

    def fault_killed_in_a_repair(self):
        self._require_a_clean_run(then_repair=False)
        with self._sending_only_what_is_missing():
            nth = self.random.choice([str(self.random.randrange(10)), "insert_sent"])
            self._killed(nth, "reprocess", "--publish", "--canary-wait", "1")

    def fault_disk_full(self):
        nth = self.random.choice([str(self.random.randrange(28)), "insert_missing"])
        one_error(self._sabotaged("disk-full", nth, "run", "ingestion"))

    def fault_shard_lost(self):
        def partial(body):
            body["hits"] = {"total": {"value": 0, "relation": "eq"}, "hits": []}
            self.random.choice([lose_a_shard, time_out])(body)
            return Reply.of(body)

        self._with_bad_replies(partial, b'"ids"', times=99)

    def fault_documents_skipped(self):
        self._with_bad_replies(
            lambda body: Reply.of({**body, "hits": {"hits": body["hits"]["hits"][1:]}}), b"_shard_doc"
        )

    def fault_point_in_time_expired(self):
        self._with_bad_replies(lambda body: self.world.cluster.points_in_time.clear() or Reply.of(body), b'"pit"')

    def fault_throttled_and_timing_out(self):
        status = self.random.choice([429, 503, 504])
        self._with_bad_replies(lambda body: Reply.of({}, status), b"docvalue", times=self.random.choice([2, 99]))

    def fault_reply_cut_off(self):
        def cut(body):
            whole = Reply.of(body)
            return self.random.choice([Reply(200, whole.body[:99], whole.headers), Reply(200, whole.body, cut_at=99)])

        self._with_bad_replies(cut, b"docvalue", times=self.random.choice([2, 99]))

    def fault_warehouse_locked(self):
        hold = f"import duckdb; held = duckdb.connect({str(self.world.hand.path)!r}); print(flush=True); input()"
        holders = []

        def lock(body):
            holders.append(
                subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            )
            holders[0].stdout.readline()
            return Reply.of(body)

        self._with_bad_replies(lock, b'"pit"', then_repair=False)
        holders[0].communicate(b"\n")

    def fault_two_runs_at_once(self):
        runs = [self.world.start("run", "ingestion") for _ in range(2)]
        assert [run.wait(400) for run in runs] == [1, 1]

    def fault_both_sinks_written_during_a_run(self):
        _, missing, anomalies = self._truth()
        late = [self.world.known[f"id-{uuid}-{rfc}"] for rfc, uuid in sorted(missing)[::2]]
        surplus = [row(uuid, rfc, issuedat=None) for rfc, uuid, kind in sorted(anomalies) if kind == "excedente"]

        def write(request, reply):
            if request.method == "DELETE" and late:
                self._index(*late)
                self.world.log(*surplus)
                late.clear()
            return reply

        self.world.elk_fault = write
        outcome = self.world.run()
        self.world.elk_fault = lambda request, reply: reply
        # `elk_count` is of the listing, so only the findings are those of the sinks as they now are.
        self._check_run(outcome.summary, with_counts=False)

    def fault_pubsub_fails_in_mid_batch(self):
        self._require_a_clean_run(then_repair=False)
        taken = len(self.pipeline.messages)
        code = self.random.choice([grpc.StatusCode.PERMISSION_DENIED, grpc.StatusCode.INVALID_ARGUMENT])
        self.pipeline.fault = lambda batch: code if len(self.pipeline.messages) > taken else None
        self._repair()
        self.pipeline.fault = lambda batch: None

    # The promises.

    def _check(self):
        for summary in self.world.table(f"{PREFIX}_summary") if self.checked_runs else ():
            if summary["run_id"] not in self.checked_runs:
                self._check_run(summary)
        if self.checked_runs:
            self._check_tables_are_whole()
            self._check_gaps_closed_on_evidence()

    def _check_run(self, summary, with_counts=True):
        detail, missing, anomalies = self._truth(Window(summary["window_lower"], summary["window_end"]))
        found = {part: self.world.table(f"{PREFIX}_{part}", f"run_id = '{summary['run_id']}'") for part in _PARTS}
        assert {(m["rfc"], m["uuid"]): m["diagnostico"] for m in found["missing"]} == missing, "not exact"
        assert {(a["rfc"], a["uuid"], a["tipo"]) for a in found["anomalies"]} == anomalies, "not exact"
        assert not with_counts or {d["rfc"]: counts(d) for d in found["detail"]} == detail, "not exact"
        self.checked_runs.add(summary["run_id"])
        self.ever_reported |= missing.keys()

    def _check_tables_are_whole(self):
        summaries = self.world.table(f"{PREFIX}_summary")
        expected = {
            "detail": {run["run_id"]: run["rfcs_cuadran"] + run["rfcs_descuadran"] for run in summaries},
            "missing": {run["run_id"]: run["faltantes_uuid"] for run in summaries},
        }
        for part, sizes in expected.items():
            assert Counter(one["run_id"] for one in self.world.table(f"{PREFIX}_{part}")) == Counter(sizes), "not whole"
        assert len({run["secuencia"] for run in summaries}) == len(summaries), "not whole"

    def _check_gaps_closed_on_evidence(self):
        indexed = self._indexed_pairs()
        gaps = self.world.gaps("faltantes_historial")
        assert sorted((gap["rfc"], gap["uuid"]) for gap in gaps) == sorted(self.ever_reported), "not whole"
        for gap in gaps:
            assert gap["estado"] != "resuelto" or (gap["uuid"], gap["rfc"]) in indexed, "closed without evidence"
            assert gap["estado"] != "vencido" or gap["issuedat"] < self.world.now - 90 * DAY, "closed without evidence"

    def _indexed_pairs(self):
        """Another party's document counts only in the RFC's own index."""
        return {
            (definitions.key(document["uuid"]), rfc.lower())
            for document in self.documents.values()
            for rfc in RFCS
            if document["rfc"] == rfc or document["index"] == ("invoices-big" if rfc == "BIG" else "invoices")
        }

    @contextmanager
    def _sending_only_what_is_missing(self):
        indexed = self._indexed_pairs()
        before = len(self.pipeline.messages)
        yield
        repairs = [one for one in self.pipeline.messages[before:] if not one["webhook_uuid"].startswith("control:")]
        sent = {(self.world.known[one["id"]]["uuid"], one["rfc"].lower()) for one in repairs}
        assert not sent & indexed, "sent what was not missing"

    def _require_a_clean_run(self, then_repair=True):
        """Through the command line, so that a lock or a file left behind would be in its way."""
        result = self.world.cli("run", "ingestion")
        assert result.returncode in (0, 1), f"the next run needs help: {result.stderr}"
        self.checked_runs.add(None)
        self._check()
        # Some arrive by themselves, after they were found.
        missing = sorted(self._truth()[1])
        self._index(*(self.world.known[f"id-{uuid}-{rfc}"] for rfc, uuid in missing[::9]))
        if then_repair and self.random.random() < 0.4:
            self._repair()
            self._check()

    # The world.

    def _a_day_passes(self):
        world, rng = self.world, self.random
        world.now += DAY
        rows = []
        for number in range(60):
            issued = world.now - rng.choice([4, 24 * 30, 24 * 88, 24 * 90 + 1]) * HOUR
            written = world.now - rng.choice([1, 20]) * HOUR
            for rfc in rng.sample(RFCS, rng.choice([1, 1, 1, 2])):
                rows.append(row(f"{world.now:%j}-{number}", rfc, issuedat=issued, updatedat=written, load_dts=written))
        repeats = [{**one, "updatedat": one["updatedat"] + HOUR / 2} for one in rng.sample(rows, 10)]
        world.log(*rows, *repeats)
        self._index(*(one for one in rows if rng.random() < 0.7))
        self._index(row(f"{world.now:%j}-surplus", rng.choice(RFCS), issuedat=world.now - DAY))
        self.pipeline.drops = {one["id"] for one in rng.sample(rows, 3)}

    def _index(self, *rows):
        for one in rows:
            self.world.index(one, into="invoices-big" if one["rfc"] == "BIG" else "invoices")

    def _watch_the_sinks(self):
        """Keeps a plain copy of whatever the campaign or the pipeline writes."""
        world, log, index = self.world, self.world.log, self.world.index

        def logging(*rows):
            self.log += rows
            log(*rows)

        def indexing(one, into):
            # The simulation's rule for which document a write replaces.
            self.documents[into, one["uuid"], sum(one["rfc"].lower().encode()) % 3] = {**one, "index": into}
            index(one, into=into)

        world.log, world.index = logging, indexing

    def _truth(self, window=None):
        end = self.world.now.replace(hour=7, minute=0)
        window = window or Window(end - 90 * DAY, end)
        return definitions.ingestion(self.log, self.documents.values(), {"big"}, window, self.world.now)

    def _repair(self):
        with self._sending_only_what_is_missing(), suppress(ConsistenciaError):
            reprocess(self.world.systems(), Choice(), timedelta(seconds=0.1))
            self.world.verify()

    def _with_bad_replies(self, spoil, marker, times=1, then_repair=True):
        left = []

        def fault(request, reply):
            with suppress(IndexError):
                if marker in request.body and reply.status == 200 and left.pop():
                    return spoil(reply.json())
            return reply

        self.world.elk_fault = fault
        left[:] = [True] * times
        with suppress(ConsistenciaError):
            self.world.run()
        if then_repair:
            self._check()
            left[:] = [True] * times
            self._repair()
        self.world.elk_fault = lambda request, reply: reply

    def _killed(self, *arguments):
        assert self._sabotaged("kill", *arguments).returncode == -signal.SIGKILL

    def _sabotaged(self, *arguments):
        command = [sys.executable, "-P", Path(__file__).with_name("saboteur.py"), *arguments]
        environment = self.world.environment()
        return subprocess.run(command, env=environment, cwd=self.world.folder, capture_output=True, text=True)


_PARTS = ("detail", "missing", "anomalies")
