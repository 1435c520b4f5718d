"""The promises of docs/faults.md. Each failure starts with the words that name one."""

from collections import Counter

from consistencia_assets_tests.faults.alerts import Alerts
from consistencia_assets_tests.faults.differences import Differences
from consistencia_assets_tests.faults.feeds import OrdersCopy
from consistencia_assets_tests.faults.losses import Losses
from consistencia_assets_tests.faults.oracle import ORACLES, VALUES
from consistencia_assets_tests.faults.report import PREFIXES, open_report


class Promises:
    def __init__(self, world):
        self.world, self.losses = world, Losses(world)
        self.alerts, self.differences = Alerts(world, self.losses), Differences(world, self.losses)
        self.orders = OrdersCopy(world, self.losses)
        # The runs, and the rows of closures, that have been checked.
        self._runs, self._closures = set(), set()
        # By layer, its latest result.
        self._results = {}
        self.closed = Counter()

    def notice(self):
        """Takes note of what the systems hold, so that it is known later since when something has been wrong."""
        self.differences.notice()
        self.orders.notice()

    def check(self, arguments, results, *, may_alert_again=False, written_meanwhile=False):
        """After any command, however it ended. `results` has several if they ran at once.

        `written_meanwhile`: a side changed during the command, so its counts and its findings may be of before.
        """
        with open_report(self.world) as report:
            self.orders.require_whole(report, written_meanwhile)
            for mailroom in self.world.mailrooms.values():
                mailroom.require_whole(report)
            gaps, looked_up = report.gaps(), {(loss.layer, *loss.gap[:2]) for loss in self.losses.open()}
            self._gaps_close_on_evidence(report, gaps)
            runs = report.rows("consistencia_ejecuciones", "run_id, layer, report_run_id")
            for run in (run for run in runs if run["report_run_id"] and run["run_id"] not in self._runs):
                self._runs.add(run["run_id"])
                self._result_is_exact(report, run, written_meanwhile)
            self._lookups_open_only_what_is_so(gaps, looked_up)
            self._tables_are_whole(report, gaps, {run["report_run_id"] for run in runs})
        for result in results:
            assert "Unexpected" not in result.output, f"not a clear error: {result.output}"
            self._exit_code_is_true(arguments, result.code, written_meanwhile)
        self.alerts.hear(may_alert_again)
        self.orders.chances_to_repeat += may_alert_again
        self.notice()

    def require_a_clean_run(self, layer, result):
        """What a run must also have done when nothing was in its way."""
        assert result.code in (0, 1), f"the next run needs help: {result.output}"
        mended = [loss for loss in self.losses.open(layer) if self._is_mended(loss)]
        assert not mended, f"not exact: still open, though mended: {mended}"
        self.alerts.require_all_told(layer)
        if layer == "orders":
            self.orders.require_all_told()
            left = [loss.gap for loss in self.losses.open(layer) if loss.gap.tipo != "excedente"]
            assert not left, f"not mended: {left}"
        if layer in self.world.mailrooms:
            self.world.mailrooms[layer].require_all_told()

    def repairable(self):
        """The (rfc, key) that a repair may send now. A missing record that has arrived wrong is among them."""
        losses = self.losses.unacknowledged()
        return {loss.gap[:2] for loss in losses if self._wrong_value(loss) or not self._is_mended(loss)}

    def sent_only(self, repairable, messages):
        for message in (one for one in messages if not one.get("webhook_uuid", "").startswith("control:")):
            rfc, invoice_id = message.get("rfc", "").lower(), message["id"]
            names = {(rfc, invoice_id), (rfc, invoice_id.partition("-")[0])}
            assert names & repairable, f"sent what was not missing: {invoice_id}"

    def _is_mended(self, loss):
        """In every column, all of which are being compared. A row that has arrived wrong may first have to settle."""
        world, oracle = self.world, ORACLES[loss.layer]
        if world.columns != VALUES or not oracle.evidence(world.real, loss.gap, VALUES, world.now):
            return False
        wrong = self._wrong_value(loss)
        return not (wrong and self.differences.may_be_pending(loss.layer, wrong))

    def _wrong_value(self, loss):
        return ORACLES[loss.layer].differences(self.world.real, VALUES).get(loss.gap._replace(tipo="diferente"))

    def _result_is_exact(self, report, run, written_meanwhile):
        world, layer = self.world, run["layer"]
        rfcs = {row["id"]: row["rfc"].lower() for row in world.answered.log}
        self._results[layer] = result = report.published(layer, run["report_run_id"], rfcs.get)
        self.differences.require_exact(layer, result, written_meanwhile)
        anomalies, counts = ORACLES[layer].tallies(world.answered, result.dates, world.now)
        _require_equal("not exact", result.anomalies, {one for one in anomalies if one[0] not in result.skipped})
        for name, by_rfc in () if written_meanwhile else counts.items():
            stored = {row["rfc"]: row[name] for row in result.detail}
            both = ({rfc: n for rfc, n in one.items() if n and rfc not in result.skipped} for one in (stored, by_rfc))
            _require_equal(f"not exact: {name}", *both)
        self.losses.sight(layer, result)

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
        """At any date, a missing record that arrives with a wrong value is a new loss."""
        gap = loss.gap._replace(tipo="diferente")
        if wrong := ORACLES[loss.layer].differences(self.world.answered, self.world.columns).get(gap):
            self.differences.require_no_false_alarm(loss.layer, gap, wrong)
            self.losses.open_by_a_look(loss.layer, gap, wrong.columns)

    def _lookups_open_only_what_is_so(self, gaps, looked_up):
        """The lookup of an open gap's key may find something else wrong with that key, and open a gap for it too."""
        world = self.world
        for layer, gap in self._open(gaps):
            if (layer, *gap[:2]) in looked_up and not self.losses.find(layer, gap):
                wrong = ORACLES[layer].differences(world.answered, world.columns)
                assert gap in wrong, f"not exact: a lookup opened {gap}, which is not so"
                self.losses.open_by_a_look(layer, gap, wrong[gap].columns)

    def _open(self, gaps):
        """The layer and the gap of each stored gap that has not closed."""
        closed = {gap_id for gap_id, why, at in self._closures if why != "vencido" or at <= self.world.now}
        return [name for gap_id, name in gaps.items() if gap_id not in closed]

    def _tables_are_whole(self, report, gaps, published):
        """Each published run has been checked row by row, so none may have gone, and no other may have a row."""
        tables = [f"{prefix}_{part}" for prefix in PREFIXES.values() for part in ("detail", "missing", "anomalies")]
        summaries = [*(f"{prefix}_summary" for prefix in PREFIXES.values()), "comparison_runs"]
        summarised = Counter(row["run_id"] for table in summaries for row in report.rows(table, "run_id"))
        _require_equal("not whole", dict(summarised), dict.fromkeys(published - {None}, 1))
        for table in (*tables, "comparison_differences"):
            strays = {row["run_id"] for row in report.rows(table, "DISTINCT run_id")} - published
            assert not strays, f"not whole: {table} has rows of a run that is not in the ledger"
        still_open = Counter(self._open(gaps))
        _require_equal("not whole", dict(still_open), {(loss.layer, loss.gap): 1 for loss in self.losses.open()})

    def _exit_code_is_true(self, arguments, code, written_meanwhile):
        if arguments[0] not in ("run", "verify") or code not in (0, 1):
            return
        layer = arguments[1] if arguments[0] == "run" else None
        wrong = [loss.gap for loss in self.losses.unacknowledged(layer)]
        if layer in self.world.mailrooms:
            self.world.mailrooms[layer].require_accounted_for(code)
        elif code == 1:
            assert wrong, "not exact: exit 1, and no loss is open"
        if code == 0:
            assert not wrong, f"exit 0 with something missing or different: {wrong}"
            if layer:
                self.differences.require_all_clear(layer, self._results[layer], written_meanwhile)


def _require_equal(promise, found, expected):
    def beyond(one, other):
        pairs = isinstance(one, dict)
        return {name: one[name] for name in one if one[name] != other.get(name)} if pairs else one - other

    assert found == expected, f"{promise}: stored {beyond(found, expected)}, expected {beyond(expected, found)}"
