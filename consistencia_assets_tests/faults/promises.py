"""The promises of docs/faults.md. Each failure starts with the words that name one."""

from collections import Counter, defaultdict

from consistencia_assets_tests.faults.alerts import Alerts
from consistencia_assets_tests.faults.losses import NEVER, Losses
from consistencia_assets_tests.faults.oracle import DAY, ORACLES, VALUES
from consistencia_assets_tests.faults.report import PREFIXES, open_report


class Promises:
    def __init__(self, world):
        self.world, self.losses = world, Losses(world)
        self.alerts = Alerts(world, self.losses)
        # The runs, and the rows of closures, that have been checked.
        self._runs, self._closures = set(), set()
        # The feed's copy at the last check, by id.
        self._orders = {}
        self.closed = Counter()
        # By layer: when its last complete run was, and since when its latest run says that it covers all writes.
        self._completed, self._since = {}, defaultdict(lambda: world.now - 7 * DAY)

    def check(self, arguments, results, *, may_alert_again=False, with_counts=True):
        """After any command, however it ended. `results` has several if they ran at once."""
        with open_report(self.world) as report:
            gaps = report.gaps()
            self._gaps_close_on_evidence(report, gaps)
            runs = report.rows("consistencia_ejecuciones", "run_id, layer, report_run_id")
            for run in (run for run in runs if run["report_run_id"] and run["run_id"] not in self._runs):
                self._runs.add(run["run_id"])
                self._result_is_exact(report, run, with_counts)
            self._tables_are_whole(report, gaps, {run["report_run_id"] for run in runs})
            self._feed_is_whole(report)
        for result in results:
            assert "Unexpected" not in result.output, f"not a clear error: {result.output}"
            self._exit_code_is_true(arguments, result.code)
        self.alerts.hear(may_alert_again)

    def require_a_clean_run(self, layer, result):
        """What a run must also have done when nothing was in its way."""
        assert result.code in (0, 1), f"the next run needs help: {result.output}"
        mended = [loss for loss in self.losses.open(layer) if self._is_mended(loss)]
        assert not mended, f"not exact: still open, though mended: {mended}"
        self.alerts.require_all_told(layer)

    def repairable(self):
        """The (rfc, key) that a repair may send now."""
        return {loss.gap[:2] for loss in self.losses.unacknowledged() if not self._is_mended(loss)}

    def sent_only(self, repairable, messages):
        for message in (one for one in messages if not one.get("webhook_uuid", "").startswith("control:")):
            rfc, invoice_id = message.get("rfc", "").lower(), message["id"]
            names = {(rfc, invoice_id), (rfc, invoice_id.partition("-")[0])}
            assert names & repairable, f"sent what was not missing: {invoice_id}"

    def _is_mended(self, loss):
        """In every column, all of which are being compared."""
        world, oracle = self.world, ORACLES[loss.layer]
        state = world.real, loss.gap, VALUES, world.now
        return world.columns == VALUES and oracle.evidence(*state) and oracle.may_close(*state)

    def _result_is_exact(self, report, run, with_counts):
        """Against what the systems answered: a copy that is emptied has lost everything."""
        world, layer = self.world, run["layer"]
        expected = ORACLES[layer].findings(
            world.answered, world.now, world.columns, self._no_write_is_skipped(report, run)
        )
        rfcs = {row["id"]: row["rfc"].lower() for row in world.answered.log}
        found, not_compared = report.findings(layer, run["report_run_id"], rfcs.get)
        if layer == "source":  # It goes further back for a client that an earlier run left out.
            ever = ORACLES[layer].findings(world.answered, world.now, world.columns, NEVER)
            # A run whose clock is behind lists the writes up to that clock, and says so. The next run owes the rest.
            later = {gap for gap in expected.gaps if ORACLES[layer].is_written_later(world.answered, gap, world.now)}
            expected.gaps = {gap: columns for gap, columns in expected.gaps.items() if gap not in later}
            expected.gaps |= {gap: ever.gaps[gap] for gap in ever.gaps.keys() & found.gaps.keys()}
            expected.loading = ever.loading
        expected.gaps = {gap: columns for gap, columns in expected.gaps.items() if gap.rfc not in not_compared}
        _require_equal("not exact", found.gaps, expected.gaps)
        _require_equal("not exact", found.loading, expected.loading & expected.gaps.keys())
        _require_equal("not exact", found.anomalies, {one for one in expected.anomalies if one[0] not in not_compared})
        for name, by_rfc in expected.counts.items() if with_counts else ():
            both = (
                {rfc: n for rfc, n in one.items() if n and rfc not in not_compared}
                for one in (found.counts[name], by_rfc)
            )
            _require_equal(f"not exact: {name}", *both)
        self.losses.sight(layer, expected)

    def _no_write_is_skipped(self, report, run):
        """Returns since when the run says that it covers all writes, which must reach back to the last complete run."""
        world, layer = self.world, run["layer"]
        if buffer := ORACLES[layer].buffer:
            [summary] = report.rows(f"{PREFIXES[layer]}_summary", rest=f"WHERE run_id = '{run['report_run_id']}'")
            self._since[layer] = summary["escritos_desde"]
            last = self._completed.get(layer)
            owed = last - buffer if last else world.now - 7 * DAY
            assert self._since[layer] <= owed, f"not exact: {layer} skips the writes since {owed}"
            if summary["completo"]:
                self._completed[layer] = min(world.now, world.true_now)
        return self._since[layer]

    def _gaps_close_on_evidence(self, report, gaps):
        """Against the truth, whatever a system answered."""
        for row in report.rows("faltantes_cierres", "DISTINCT gap_id, evidencia, run_at"):
            if tuple(row.values()) not in self._closures:
                self._closures.add(tuple(row.values()))
                loss = self.losses.find(*gaps[row["gap_id"]])
                assert loss, f"not whole: {gaps[row['gap_id']]} was closed, and was not open"
                # Age is taken at its word of whatever the index does not show.
                data = self.world.answered if row["evidencia"] == "vencido" else self.world.real
                evidence = ORACLES[loss.layer].evidence(data, loss.gap, loss.columns, self.world.now)
                assert row["evidencia"] in evidence, f"closed without evidence: {loss} as {row['evidencia']}"
                self.losses.close(loss, row["evidencia"])
                self.closed[row["evidencia"]] += 1
                if (loss.gap.tipo, row["evidencia"]) == ("faltante", "encontrado"):
                    self._arrival_is_judged(loss)

    def _arrival_is_judged(self, loss):
        """At any date, a missing invoice that arrives with a wrong value is a new loss."""
        world = self.world
        wrong, has_settled = ORACLES[loss.layer].wrong_on_arrival(world.answered, loss.gap, world.columns, world.now)
        if wrong:
            assert has_settled, f"closed without evidence: {loss} differs in {wrong}, which has not settled"
            self.losses.open_by_a_look(loss.layer, loss.gap._replace(tipo="diferente"), wrong)

    def _tables_are_whole(self, report, gaps, published):
        """Each published run has been checked row by row, so none may have gone, and no other may have a row."""
        tables = [f"{prefix}_{part}" for prefix in PREFIXES.values() for part in ("detail", "missing", "anomalies")]
        summaries = [*(f"{prefix}_summary" for prefix in PREFIXES.values()), "comparison_runs"]
        summarised = Counter(row["run_id"] for table in summaries for row in report.rows(table, "run_id"))
        _require_equal("not whole", dict(summarised), dict.fromkeys(published - {None}, 1))
        for table in (*tables, "comparison_differences"):
            strays = {row["run_id"] for row in report.rows(table, "DISTINCT run_id")} - published
            assert not strays, f"not whole: {table} has rows of a run that is not in the ledger"
        closed = {gap_id for gap_id, why, at in self._closures if why != "vencido" or at <= self.world.now}
        still_open = Counter(name for gap_id, name in gaps.items() if gap_id not in closed)
        _require_equal("not whole", dict(still_open), {(loss.layer, loss.gap): 1 for loss in self.losses.open()})

    def _feed_is_whole(self, report):
        before, rows = self._orders, report.rows("orders", dataset="raw")
        self._orders = copy = {row["id"]: row for row in rows}
        assert len(copy) == len(rows), "not whole: the feed's copy has a key twice"
        assert before.keys() <= copy.keys(), "not whole: the feed's copy has lost a row"
        latest = max((row["updated_at"] for row in before.values()), default=None)
        new = [row for row in self.world.answered.orders.values() if not latest or row["updated_at"] > latest]
        assert len({self._is_copied(row) for row in new}) <= 1, "not whole: half a load"
        marked = {name for name, row in copy.items() if row["_deleted_at"]}
        assert not marked & self.world.real.orders.keys(), "closed without evidence: a live row is marked as deleted"

    def _is_copied(self, order):
        return self._orders.get(order["id"]) == {**order, "_deleted_at": None}

    def _exit_code_is_true(self, arguments, code):
        """Against the truth, whatever a system answered."""
        world, losses = self.world, self.losses
        if arguments[0] not in ("run", "verify") or code not in (0, 1):
            return
        layer = arguments[1] if arguments[0] == "run" else None
        wrong = [loss.gap for loss in losses.unacknowledged(layer)]
        if code == 1:
            assert wrong, "not exact: exit 1, and no loss is open"
            return
        for gap in (
            ORACLES[layer].findings(world.real, world.now, world.columns, self._since[layer]).gaps if layer else ()
        ):
            if not (losses.find(layer, gap) or losses.covers_client(layer, gap.rfc)):
                wrong.append(gap)
        if layer == "orders":
            live = {name for name, row in self._orders.items() if not row["_deleted_at"]}
            wrong += live - world.real.orders.keys()
            wrong += [name for name, order in world.real.orders.items() if not self._is_copied(order)]
        assert not wrong, f"exit 0 with something missing or different: {wrong}"


def _require_equal(promise, found, expected):
    def beyond(one, other):
        pairs = isinstance(one, dict)
        return {name: one[name] for name in one if one[name] != other.get(name)} if pairs else one - other

    assert found == expected, f"{promise}: stored {beyond(found, expected)}, expected {beyond(expected, found)}"
