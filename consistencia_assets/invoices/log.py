"""The log as a side: each key's latest row, and a second look at any date."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from consistencia_assets.compare.matching import Absent, Matching, latest
from consistencia_assets.compare.scans import dates_of
from consistencia_assets.core.run import Run
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.invoices.values.check import WRONG_IN_GAPS
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.layers.layer import Layer

IN_WINDOW = "COALESCE(issuedat >= @window_lower AND issuedat < @window_end, FALSE)"
OF_THE_RFCS = "(@all_groups OR rfc IN UNNEST(@groups))"
# An invoice that is dated after the window waits for its write to settle, as the window's own end does.
WRITTEN = (
    "COALESCE(load_dts >= @written_since AND (load_dts < @written_settled_before OR issuedat < @window_lower), FALSE)"
)
# To the second, since the sinks keep different fractions.
VERSION = "DIV(UNIX_MICROS(updatedat), 1000000)"


@dataclass(frozen=True)
class Log:
    matching: Matching
    # Which row of a key is its latest.
    order: str
    # A row that lacks one of these cannot be compared.
    needs: tuple[str, ...] = ("uuid", "id", "rfc", "issuedat")
    # The rows that get their key judged although it is outside the window. None where the log is the copy.
    written: str | None = None

    def snapshot(self, work: WorkArea, run: Run, name: str, columns: str) -> int:
        """Each key's latest row among those issued in the window. A later row outside it takes the key out again."""
        # An id's RFC is that of its latest row.
        before, after = (OF_THE_RFCS, "TRUE") if "rfc" in self.matching.key else ("TRUE", OF_THE_RFCS)
        # Left out after the sort. Before it, DuckDB would fold each key twice.
        rows = Sql(f"(SELECT *, {self._comparable} AS is_comparable FROM {{logged}} WHERE {before})")
        logged = LOG.dated(work.systems, with_values=True).within(run.window)
        work = self.matching.on(work).naming(logged=logged, latest=latest(rows, f"is_comparable DESC, {self.order}"))
        columns = ", ".join([columns, *LOG.values(work.systems).fields])
        text = f"SELECT {columns} FROM {{latest}} WHERE is_comparable AND {after}"
        return work.build_from(name, LOG.as_compared(work.systems, text))

    def at_any_date(self, work: WorkArea, run: Run, *tables: str) -> Sql:
        """At least the window's rows, and all those of the keys in these work tables or written recently.

        Fills `log_beyond`.
        """
        by, dated = self.matching.key[0], LOG.dated(work.systems, with_values=True)
        keys, written = [f"SELECT {by} FROM {{{name}}}" for name in tables], "FALSE"
        if self.written and run.is_current:
            written = self.written
            keys.append(f"SELECT {by} FROM {{beyond}} WHERE {written}")
        # A recent row without that key is wanted too, for the quarantine.
        return dated.at_any_date(work, "log_beyond", run.window, by, Sql(f"({' UNION ALL '.join(keys)})"), written)

    def look_again(self, work: WorkArea, rows: Sql) -> None:
        """From the rows `at_any_date`, fills `log_look`: those of the keys in `sought`, and in `log_beyond`."""
        by = self.matching.key[0]
        keys = f"{by} IN (SELECT {by} FROM {{sought}} UNION ALL SELECT {by} FROM {{log_beyond}})"
        text = LOG.as_compared(work.systems, f"SELECT * FROM {{rows}} WHERE {keys} OR {self._set_aside}")
        work.naming(rows=rows).build_from("log_look", text)

    def add_recent_writes(self, work: WorkArea) -> None:
        """From `log_look`, adds to `sought` the keys outside the window that were written recently."""
        self.matching.on(work).naming(latest=self.latest_looked).build("invoices/with_recent_writes.sql", "sought")

    def find_moved_out(self, work: WorkArea, snapshot: str) -> None:
        """From `log_look`, fills `moved_out` with the snapshot's keys whose latest row of all is outside the window."""
        moved = "(SELECT {key} FROM {latest} WHERE NOT in_window)"
        text = f"SELECT {{key}} FROM {{snapshot}} AS counted JOIN {moved} AS moved USING ({{key}})"
        work = self.matching.on(work).naming(snapshot=work.table(snapshot), latest=self.latest_looked)
        work.build_from("moved_out", text)

    def look_for_gaps(self, work: WorkArea, run: Run) -> None:
        """Fills `log_look`. Nearly every gap is still at its own date, which is far cheaper to read than all."""
        self._read_sought(work, run, at_any_date=False)
        not_found = Sql("(SELECT {key} FROM {sought} EXCEPT DISTINCT SELECT {key} FROM {log_look})")
        if self.matching.on(work).count(not_found):
            self._read_sought(work, run, at_any_date=True)

    def judge_gaps(self, work: WorkArea, run: Run, judge: Callable[[], None]) -> None:
        """Calls `judge` after `look_for_gaps`, and again with the log's rows of every date if it finds a wrong value.

        A later row may have another date than its gap, and the copy may be right by that row.
        """
        judge()
        if work.size(WRONG_IN_GAPS.name):
            self._read_sought(work, run, at_any_date=True)
            judge()

    def _read_sought(self, work: WorkArea, run: Run, *, at_any_date: bool) -> None:
        by, dated = self.matching.key[0], LOG.dated(work.systems, with_values=True)
        wanted = Sql(f"(SELECT {by} FROM {{sought}})")
        window = dates_of(work, "open_gaps", "issuedat") or Window(run.run_at, run.run_at)
        rows = dated.at_any_date(work, "log_beyond", window, by, wanted) if at_any_date else dated.within(window)
        text = LOG.as_compared(work.systems, f"SELECT * FROM {{rows}} WHERE {by} IN {{wanted}}")
        work.naming(rows=rows, wanted=wanted).build_from("log_look", text)

    @property
    def latest_looked(self) -> Sql:
        """Each key's latest row in `log_look`. One that cannot be compared still shows that the key exists.

        The run judges the key if that row is `in_window`, or if it `is_outside`: at another date, and recently written.
        """
        written = f"LOGICAL_OR({self._comparable} AND {self.written}) OVER (PARTITION BY {{key}})"
        is_outside = f"{written} AND NOT {IN_WINDOW}" if self.written else "FALSE"
        rows = Sql(
            f"(SELECT *, {self._comparable} AND {IN_WINDOW} AS in_window, {is_outside} AS is_outside"
            " FROM {log_look} WHERE {has_key})"
        )
        return latest(rows, f"{self._comparable} DESC, {self.order}")

    @property
    def uncomparable(self) -> str:
        """Every layer spells a row of the log alike, so that it is quarantined once among them."""
        columns = "uuid_original AS uuid, id_original AS id, rfc_original AS rfc, issuedat, load_dts"
        return f"SELECT {columns} FROM {{log_look}} WHERE {self._set_aside} AND {OF_THE_RFCS}"

    def as_source(self, due_before: str) -> Sql:
        """For `ValueCheck.look`."""
        names = {"latest": self.latest_looked, "clave": Sql(self.matching.key[0]), "due_before": Sql(due_before)}
        return Sql("{invoices/values/logged.sql}", names)

    def look_at_gaps(self, work: WorkArea, run: Run, layer: Layer, counted: str, wrong: Sql) -> None:
        """For a layer whose source the log is. `counted` is its summary's count of the log."""
        self.matching.look_at_gaps(work, Sql("{open_gaps}"), partial(_is_whole, work, run, layer, counted), wrong)

    @property
    def _comparable(self) -> str:
        return f"({' AND '.join(f'{name} IS NOT NULL' for name in self.needs)})"

    @property
    def _set_aside(self) -> str:
        when = "COALESCE(issuedat, load_dts, @window_lower)"
        in_window = f"{when} >= @window_lower AND {when} < @window_end"
        return f"(NOT {self._comparable} AND ({in_window} OR {self.written or 'FALSE'}))"


def within(work: WorkArea, window: Window) -> WorkArea:
    """The work, whose queries may now name the log's rows of that window as `{logged}`."""
    return work.naming(logged=LOG.dated(work.systems).within(window))


def _is_whole(work: WorkArea, run: Run, layer: Layer, counted: str, absent: Absent) -> bool:
    stored_run = layer.fullest_run(work.systems, counted, absent.since)
    window = Window(stored_run["window_lower"], stored_run["window_end"]) if stored_run else run.window
    pairs = within(work, window).count(Sql("(SELECT DISTINCT uuid, rfc FROM {logged})"))
    return absent.leaves_most(pairs, stored_run[counted] if stored_run else 0)
