"""A comparison that is declared in consistencia.yaml, as a layer."""

import json
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from consistencia_assets.compare.comparison import Comparison, Plan
from consistencia_assets.compare.differences import KINDS, Counts, sample_of
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.layer import Layer
from consistencia_assets.compare.matching import Absent
from consistencia_assets.compare.report import ComparisonReport
from consistencia_assets.compare.side_rows import Scope
from consistencia_assets.compare.withholding import values_withheld
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.files import require_free_disk
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import BadRequest, System, SystemFault
from consistencia_assets.core.reading import Reading, Request
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.gaps.schemas import LOOKS
from consistencia_assets.gaps.states import GapPolicy
from consistencia_assets.runs.history import Publisher
from consistencia_assets.store.published import published
from consistencia_assets.store.work import Sql, Work

MODE, BACKFILL_MODE = "comparison", "comparison-backfill"


@dataclass(frozen=True)
class ComparisonFindings:
    summary: Row
    # A few findings, with their values: for the terminal alone.
    sample: list[Row]
    # group and findings, the most first. Likewise.
    by_group: list[Row]

    doubt = None

    @property
    def counts(self) -> Counts:
        row = self.summary
        kinds = {kind: row[kind] for kind in KINDS}
        return Counts(row["source_rows"], row["target_rows"], kinds, json.loads(row["by_column"]), row["pending"])

    @property
    def found(self) -> int:
        return self.counts.found

    def require_valid(self) -> None:
        """Its counts are taken from its rows, so they cannot contradict them."""


@dataclass(frozen=True, kw_only=True)
class DeclaredLayer(Layer):
    comparison: Comparison
    cron: str | None
    timezone: str
    window_days: int | None = None
    # Each side's key in the lineage, where another project has an asset for it.
    source_asset: str | None = None
    target_asset: str | None = None

    @property
    def report(self) -> ComparisonReport:
        return ComparisonReport(self.name)

    @property
    def publisher(self) -> Publisher:
        systems = frozenset[System]({"warehouse", self.comparison.source.system, self.comparison.target.system})
        return Publisher(self.name, self.report, MODE, systems, was_in_format_1=False)

    @property
    def schedule(self) -> Schedule | None:
        return Schedule(self.cron, self.timezone) if self.cron else None

    def gap_policy(self, settings: Settings) -> GapPolicy:
        return GapPolicy(self.name)

    def today(self, settings: Settings) -> date:
        return settings.now().astimezone(ZoneInfo(self.timezone)).date()

    def open_reading(self, reading_id: str, request: Request, settings: Settings) -> Reading:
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
        return Reading(reading_id, mode, window or ALL_TIME, now, is_current, (), request.dry_run, (), fills)

    def read_sides(self, work: Work, reading: Reading) -> None:
        require_free_disk(work.systems.settings)

    @values_withheld()
    def compare(self, work: Work, reading: Reading) -> None:
        engine = self._engine(work, reading)
        has_gaps = any(batch.num_rows for batch in work.batches("open_gaps"))
        counts = engine.compare(with_gaps=has_gaps)
        self._require_a_source(engine, counts)
        seen = "SELECT record_key, kind, group_name FROM {findings}"
        if has_gaps:
            self._look_at_gaps(engine, {"source": counts.source_rows, "target": counts.target_rows})
            seen += " UNION ALL SELECT * FROM {compare/still_wrong.sql}"
        else:
            work.load(LOOKS, [])
        engine.work.naming(gaps=engine.gaps, seen=Sql(f"({seen})")).build("compare/sighted.sql")
        work.build("compare/report_differences.sql")
        window = reading.window if self.window_days else None
        summary = {
            "comparison": self.name,
            "window_lower": window and window.lower,
            "window_end": window and window.end,
            **counts.row(),
            "by_column": json.dumps(counts.by_column, ensure_ascii=False),
            "completo": True,
        }
        work.load_rows(self.report.finding_schema("summary"), [summary])

    @values_withheld()
    def look(self, work: Work, reading: Reading) -> None:
        last = self.latest_run(work.systems, current=True)
        # The last run's window, so that the sides can be held to its counts.
        window = Window(last["window_lower"], last["window_end"]) if last and last["window_end"] else reading.window
        engine = self._engine(work, replace(reading, window=window))
        engine.look_at_gaps()
        self._look_at_gaps(engine, {})
        engine.work.naming(gaps=engine.gaps, seen=Sql("{compare/still_wrong.sql}")).build("compare/sighted.sql")

    def findings(self, work: Work) -> ComparisonFindings:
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
        return Sql("{compare/trend.sql}", {"summary": published(systems, self.report, "summary")})

    def rehearse(self, systems: Systems) -> tuple[Plan, int]:
        """Fails as a run would on names, types and rights. Also returns the bytes that one read would bill."""
        reading = self.open_reading("", Request(), systems.settings)
        engine = self._engine(Work(systems), reading)
        return engine.plan, sum(side.rehearse(engine.work) for side in (engine.source, engine.target))

    def _engine(self, work: Work, reading: Reading) -> Engine:
        window = reading.window if self.window_days else None
        return Engine.of(work, self.comparison, Scope(reading.run_at, window, self.comparison.settle))

    def _require_a_source(self, engine: Engine, counts: Counts) -> None:
        """An empty answer proves nothing. A window may be quiet, if the source has rows at other dates."""
        if counts.source_rows or (not counts.target_rows and engine.source_has_dates()):
            return
        source = self.comparison.source
        copy = f"while its copy has {counts.target_rows:,} rows" if counts.target_rows else "and so is its copy"
        empty = "empty in the window" if self.window_days else "empty"
        fault = f"{source.label} is {empty}, {copy}. Nothing was published. Check its rows, and any `where`."
        raise SystemFault(source.system, fault)

    def _look_at_gaps(self, engine: Engine, rows: dict[str, int]) -> None:
        engine.matching.look_at_gaps(
            engine.work, engine.gaps, partial(self._is_whole, engine, rows), Sql("{differences}")
        )

    def _is_whole(self, engine: Engine, rows: dict[str, int], absent: Absent) -> bool:
        side, count = absent.side, f"{absent.side}_rows"
        if side not in rows:
            rows[side] = engine.work.count((engine.source if side == "source" else engine.target).read(engine.work)[0])
        run = self.fullest_run(engine.work.systems, count, absent.since)
        return absent.leaves_most(rows[side], run[count] if run else 0)
