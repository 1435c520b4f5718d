"""A comparison that is declared in consistencia.yaml, as a layer."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import takewhile
from zoneinfo import ZoneInfo

from consistencia_assets.compare.comparison import Comparison, Plan
from consistencia_assets.compare.coverage import Coverage
from consistencia_assets.compare.differences import KINDS, Counts, column_names, sample_of
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.matching import Absent
from consistencia_assets.compare.side_rows import Scope, SideRows
from consistencia_assets.core.errors import BadRequest, ConsistenciaError, System, SystemFault
from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import show
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.schemas import LOOKS
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.report import COMPARISON_PENDING, ComparisonReport
from consistencia_assets.tracking.runs.history import Publisher
from consistencia_assets.tracking.runs.sources import connections_of
from consistencia_assets.warehouse.files import require_free_disk
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.published import is_adopted, published, published_runs

MODE, BACKFILL_MODE = "comparison", "comparison-backfill"


@dataclass(frozen=True)
class ComparisonFindings:
    summary: Row
    # A few findings, with their values: for the terminal alone.
    sample: list[Row]
    # group and findings, the most first. Likewise.
    by_group: list[Row]

    @property
    def counts(self) -> Counts:
        row = self.summary
        kinds, by_column = {kind: row[kind] for kind in KINDS}, json.loads(row["by_column"])
        coverage = Coverage.model_validate_json(row["coverage"]) if row["coverage"] else None
        return Counts(row["source_rows"], row["target_rows"], kinds, by_column, row["pending"], coverage=coverage)

    @property
    def found(self) -> int:
        return self.counts.found

    @property
    def doubt(self) -> str | None:
        if self.summary["completo"]:
            return None
        return (
            f"Most keys could not be judged: {self.summary['pending']:,} do not match and changed within `settle`."
            " A run that starts more than `settle` after this one judges them."
        )

    def require_valid(self) -> None:
        if coverage := self.counts.coverage:
            coverage.require_valid()


@dataclass(frozen=True, kw_only=True)
class DeclaredLayer(Layer):
    comparison: Comparison
    cron: str | None
    timezone: str
    window_days: int | None = None
    # Stands for what chooses its rows. Only runs of one scope have counts that can be held to each other.
    scope: str = ""
    # Each side's key in the lineage, where another project has an asset for it.
    source_asset: str | None = None
    target_asset: str | None = None

    gaps_expire_as = "expired unrepaired, since the key has changed"

    @property
    def report(self) -> ComparisonReport:
        return ComparisonReport(self.name, has_settle_time=bool(self.comparison.settle))

    @property
    def publisher(self) -> Publisher:
        systems = frozenset[System]({"warehouse", self.comparison.source.system, self.comparison.target.system})
        return Publisher(
            self.name,
            self.report,
            MODE,
            systems,
            was_in_format_1=False,
            connections=connections_of(self.comparison.source, self.comparison.target),
        )

    @property
    def schedule(self) -> Schedule | None:
        return Schedule(self.cron, self.timezone) if self.cron else None

    def gap_policy(self, settings: Settings) -> GapPolicy:
        return GapPolicy(self.name)

    def today(self, settings: Settings) -> date:
        return settings.now().astimezone(ZoneInfo(self.timezone)).date()

    def open_run(self, run_id: str, request: Request, settings: Settings) -> Run:
        """Today's window ends now. An earlier day's ends with that day."""
        now, today = settings.now(), self.today(settings)
        first, last = request.partitions or (today, today)
        if request.groups:
            raise BadRequest(f"--rfc is for the invoice layers, and {self.name} is a comparison.")
        if last > today:
            raise BadRequest(f"The partition {last} is not due yet. The current one is {today}.")
        window, is_current = request.own_window(), first == today and not request.start
        if self.window_days is None and not is_current:
            raise BadRequest(f"{self.name} has no `window`, so it has no backfills: each run compares every row.")
        if self.window_days and not window:
            zone = ZoneInfo(self.timezone)
            ends = [min(now, datetime.combine(day + timedelta(days=1), time(), zone)) for day in (first, last)]
            window = Window(ends[0] - timedelta(days=self.window_days), ends[1])
        fills = not (request.start or request.dry_run)
        mode = MODE if is_current else BACKFILL_MODE
        return Run(run_id, mode, window or ALL_TIME, now, is_current, (), request.dry_run, (), fills)

    def read_sides(self, work: WorkArea, run: Run) -> None:
        require_free_disk(work.systems.settings)

    def compare(self, work: WorkArea, run: Run) -> None:
        with self._hiding_values_if_asked():
            engine = self._engine(work, run)
            gaps = self._any_gaps(engine)
            counts = engine.compare(gaps, self._earlier_unsettled(work.systems))
            self._require_a_source(engine, counts)
            if self.comparison.settle:
                work.build_from("report_pending", "SELECT @layer AS comparison, * FROM {unsettled}")
            self._fill_report(work, run, engine, gaps, counts)

    def _fill_report(self, work: WorkArea, run: Run, engine: Engine, gaps: Sql | None, counts: Counts) -> None:
        """From what the engine's last look left."""
        seen = "SELECT record_key, kind, column_name, group_name FROM {findings}"
        if gaps:
            self._look_at_gaps(engine, gaps, {"source": counts.source_rows, "target": counts.target_rows})
            engine.work.naming(gaps=gaps).build("tracking/layers/expired.sql", into="looks")
            seen += " UNION ALL SELECT * FROM {tracking/layers/still_wrong.sql}"
        else:
            work.load(LOOKS, [])
        _fill_sighted(engine, Sql(f"({seen})", {"gaps": gaps} if gaps else {}))
        work.build("tracking/layers/report_differences.sql")
        window = run.window if self.window_days else None
        summary = {
            "comparison": self.name,
            "window_lower": window and window.lower,
            "window_end": window and window.end,
            **counts.row(),
            "coverage": counts.coverage and counts.coverage.model_dump_json(),
            "by_column": json.dumps(counts.by_column, ensure_ascii=False),
            "key_columns": _key_columns(engine.plan),
            "scope": self.scope,
            "completo": counts.pending <= counts.judged,
        }
        work.load_rows(self.report.finding_schema("summary"), [summary])

    def look(self, work: WorkArea, run: Run) -> None:
        with self._hiding_values_if_asked():
            self._look(work, run)

    def _look(self, work: WorkArea, run: Run) -> None:
        window = self.open_run(run.id, Request(), work.systems.settings).window
        engine = self._engine(work, replace(run, window=window))
        gaps = self._gaps(engine)
        if lost := work.count(Sql("{open_gaps}")) - engine.work.count(gaps):
            work.systems.announce(
                f"{lost:,} gap(s) opened under another key, so they cannot be looked up."
                f" `consistencia run {self.name}` replaces them."
            )
        engine.look_at_gaps(gaps)
        self._look_at_gaps(engine, gaps, {})
        _fill_sighted(engine, Sql("{tracking/layers/still_wrong.sql}", {"gaps": gaps}))

    def findings(self, work: WorkArea) -> ComparisonFindings:
        [summary] = work.read("summary")
        findings = ComparisonFindings(summary, [], [])
        if not findings.found:
            return findings
        work = work.using("findings")
        by_group = work.rows("compare/by_group.sql") if self.comparison.group_by else []
        return ComparisonFindings(summary, sample_of(work), by_group)

    def stored_findings(self, systems: Systems, summary: Row) -> ComparisonFindings:
        return ComparisonFindings(summary, [], [])

    def trend(self, systems: Systems) -> Sql:
        return Sql("{tracking/layers/trend.sql}", {"summary": published(systems, self.report, "summary")})

    def describe_latest_run(self, systems: Systems) -> Iterator[str]:
        if run := self.latest_run(systems, current=True):
            counts = self.stored_findings(systems, run).counts
            yield f"The run of {self.name} at {show(run['run_at'])} looked for differences {counts.extent}."
            if counts.coverage:
                yield from counts.coverage.sentences()

    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        """Fails as a run would on names, types and rights. Also returns the bytes that one read would bill."""
        run = self.open_run("", Request(), systems.settings)
        with self._hiding_values_if_asked():
            engine = self._engine(WorkArea(systems), run)
            return engine.plan, sum(side.rehearse(engine.work) for side in (engine.source, engine.target))

    @contextmanager
    def _hiding_values_if_asked(self) -> Iterator[None]:
        """Another system's error may quote the value that it failed on."""
        try:
            yield
        except ConsistenciaError as error:
            if not self.comparison.show_values:
                error.forget_foreign_text()
            raise

    def _engine(self, work: WorkArea, run: Run) -> Engine:
        window = run.window if self.window_days else None
        return Engine.of(work, self.comparison, Scope(run.run_at, window, self.comparison.settle))

    def _earlier_unsettled(self, systems: Systems) -> Sql | None:
        """What the latest current run left pending."""
        if not (self.comparison.settle and is_adopted(systems, COMPARISON_PENDING)):
            return None
        run = self.latest_run(systems, current=True)
        return published(systems, self.report, "report_pending", run) if run else None

    def _require_a_source(self, engine: Engine, counts: Counts) -> None:
        """An empty answer proves nothing. A window may be quiet, if the source has rows at other dates."""
        if counts.source_rows or (not counts.target_rows and engine.source_has_dates()):
            return
        source = self.comparison.source
        copy = f"while its copy has {counts.target_rows:,} rows" if counts.target_rows else "and so is its copy"
        empty = "empty in the window" if self.window_days else "empty"
        fault = f"{source.label} is {empty}, {copy}. Nothing was published. Check its rows, and any `where`."
        raise SystemFault(source.system, fault)

    def _any_gaps(self, engine: Engine) -> Sql | None:
        return self._gaps(engine) if engine.work.size("open_gaps") else None

    def _gaps(self, engine: Engine) -> Sql:
        """Those that were seen under the present key. Under another, the same text names another row."""
        runs, key = published_runs(engine.work.systems, self.report), _key_columns(engine.plan)
        alike = [run["run_at"] for run in takewhile(lambda run: run["key_columns"] == key, runs)]
        return engine.gaps(ALL_TIME.lower if len(alike) == len(runs) else min(alike, default=ALL_TIME.end))

    def _look_at_gaps(self, engine: Engine, gaps: Sql, rows: dict[str, int]) -> None:
        engine.matching.look_at_gaps(engine.work, gaps, partial(self._is_whole, engine, rows), Sql("{differences}"))

    def _is_whole(self, engine: Engine, rows: dict[str, int], absent: Absent) -> bool:
        """`rows` has the sides that are counted already."""
        side, count = engine.source if absent.side == "source" else engine.target, f"{absent.side}_rows"
        run = self.fullest_run(engine.work.systems, count, absent.since, scope=self.scope)

        def leaves_most(rows_now: int | None, side: SideRows) -> bool:
            rows_now = side.count(engine.work, side.read(engine.work)) if rows_now is None else rows_now
            return absent.leaves_most(rows_now, run[count] if run else 0)

        if leaves_most(rows.get(absent.side), side):
            return True
        if not (run and run["window_end"]):
            return False
        # Today's window may just be quieter than that run's.
        window = Window(run["window_lower"], run["window_end"])
        return leaves_most(None, replace(side, scope=replace(side.scope, window=window)))


def _fill_sighted(engine: Engine, seen: Sql) -> None:
    engine.work.naming(seen=seen, column_names=column_names(engine.plan.values)).build("tracking/layers/sighted.sql")


def _key_columns(plan: Plan) -> str:
    return json.dumps([rule.source.name for rule in plan.keys], ensure_ascii=False)
