"""Opens the two sides that `diff` is given, and compares them table by table."""

import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from consistencia_assets.compare.comparison import Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.reports.mending import require_mendable
from consistencia_assets.compare.reports.result import Compared, Heading, Result
from consistencia_assets.compare.reports.writing import require_writable, write_report
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.compare.tables.whole_rows import compare_whole_rows
from consistencia_assets.core.errors import BadRequest, ConsistenciaError, full_text
from consistencia_assets.core.foreign import in_full
from consistencia_assets.core.progress import Progress, ignore_progress
from consistencia_assets.core.settings import Settings, load, read_named, settings_from
from consistencia_assets.diffing.request import Request
from consistencia_assets.diffing.schemas import Pair, WholeSchema, pair_tables, schema_named
from consistencia_assets.project.typed_sides import side_named
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.places import CLOUD
from consistencia_assets.systems.side import Side
from consistencia_assets.warehouse.choice import open_warehouse
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Warehouse
from consistencia_assets.warehouse.work import WorkArea, temporary_work

# A side as it was typed, or one that the calling program has made.
Given = str | Side | WholeSchema


@dataclass
class Diff:
    """The comparison of two tables or of two schemas. `run` fills `results`."""

    systems: Systems
    request: Request
    heading: Heading
    pairs: Sequence[Pair]
    out: Path | None
    # Shows how many of a schema's tables are done.
    progress: Progress
    results: list[Result] = field(default_factory=list)
    # The columns that some table of a schema has, in lower case.
    _seen_columns: set[str] = field(default_factory=set)

    def run(self, on_table: Callable[[Compared], None] = lambda compared: None) -> None:
        """Compares every pair, and writes `out`. `on_table` gets each pair's result while its work tables exist."""
        with closing(self._compare_each(on_table)) as tables:
            if self.out:
                write_report(self.out, self.heading, tables)
            else:
                for _ in tables:
                    pass

    def _compare_each(self, on_table: Callable[[Compared], None]) -> Generator[Compared, None, None]:
        for done, pair in enumerate(self.pairs):
            self.progress("Comparing tables", done, len(self.pairs))
            with temporary_work(self.systems.warehouse) as work:
                compared = (
                    self._compare_in_a_schema(work, pair)
                    if self.heading.is_of_schemas
                    else self._compare(work, pair, self.request)
                )
                self.results.append(compared.result)
                on_table(compared)
                yield compared
            # The rows that a side has kept are of no use for the next table.
            for side in (pair.source, pair.target):
                self.systems.kept_by_sides.pop(side, None)
        # A mistyped value in the condition would otherwise pass for two equal tables.
        counted = [result.counts for result in self.results if result.counts]
        if self.request.where and counted and not any(counts.source_rows or counts.target_rows for counts in counted):
            raise BadRequest("--where keeps no row of either side, so nothing was compared.")
        if self._seen_columns and (unknown := sorted(self.request.named_columns - self._seen_columns)):
            raise BadRequest(f"No table that both schemas have has the column {', '.join(unknown)}.")

    def _compare_in_a_schema(self, work: WorkArea, pair: Pair) -> Compared:
        """A table that cannot be compared stops no other, so its error becomes its result."""
        if not (pair.source and pair.target):
            return Compared(Result(pair.name, only_in="source" if pair.source else "target"))
        try:
            request = self.request
            if request.named_columns:
                in_source = [column.name for column in pair.source.fields(self.systems)]
                self._seen_columns.update(map(str.casefold, in_source))
                request = request.for_a_table(in_source)
            return self._compare(work, pair, request)
        except ConsistenciaError as error:
            return Compared(Result(pair.name, error=self.systems.settings.redact(full_text(error))))

    def _compare(self, work: WorkArea, pair: Pair, request: Request) -> Compared:
        assert pair.source
        assert pair.target
        key: Sequence[str] = [column.name for column in request.key]
        if not key:
            key = pair.source.primary_key(self.systems)
            # A key that is ignored, such as an id that each database numbers by itself, cannot pair the rows.
            if {name.casefold() for name in key} & {name.casefold() for name in request.ignore}:
                key = ()
        if self.out and self.out.suffix.lower() == ".sql" and not self.heading.is_of_schemas:
            self._require_mendable(pair.source, pair.target, key)
        comparison = request.comparison(pair.source, pair.target, key)
        sides = TableSides.of(self.systems, work, comparison, Scope(self.systems.settings.now()))
        found = Engine(work, sides).compare() if key else compare_whole_rows(sides)
        return Compared.of(pair.name, sides, found)

    def _require_mendable(self, source: Side, target: Side, key: Sequence[str]) -> None:
        """Raises before any row is read, if the statements could not be written afterwards."""
        require_mendable(self.systems, source, target)
        if not key:
            raise BadRequest(
                f"A .sql file names rows by their key, and {source.label} has none that is compared. Name one with"
                f" --key."
            )


@contextmanager
def open_diff(
    source: Given,
    target: Given,
    request: Request,
    out: Path | None = None,
    progress: Progress = ignore_progress,
    announce: Callable[[str], None] = lambda text: None,
) -> Iterator[Diff]:
    """The comparison, ready to run. `announce` gets what the reader should know at once, with no secret in it."""
    load_settings = cache(lambda: load(Settings))
    ours = _opened(source, load_settings, request, tuple(column.name for column in request.key))
    theirs = _opened(target, load_settings, request, tuple(column.target or column.name for column in request.key))
    sides = [one.like if isinstance(one, WholeSchema) else one for one in (ours, theirs)]
    if out:
        require_writable(out, sides)
    # Files of this machine need no setting, so the defaults are used, and a mistake in `.env` cannot stop them.
    are_local = all(side.system == "file" and not side.label.startswith(CLOUD) for side in sides)
    named = read_named([name for side in sides for name in side.setting_names])
    settings = (settings_from() if are_local else load_settings()).model_copy(update={"named": named})

    with tempfile.TemporaryDirectory(prefix="consistencia-diff-") as folder:
        are_schemas = isinstance(ours, WholeSchema)
        systems = Systems(
            settings,
            _warehouse(settings, sides, Path(folder)),
            progress=ignore_progress if are_schemas else progress,
            is_short_lived=True,
            announce=lambda text: announce(settings.redact(in_full(text))),
        )
        with closing(systems):
            pairs, notes = _pairs(systems, ours, theirs, request)
            heading = Heading(ours.label, theirs.label, are_schemas, notes)
            yield Diff(systems, request, heading, pairs, out, progress if are_schemas else ignore_progress)


def _opened(
    given: Given, settings: Callable[[], Settings], request: Request, key: tuple[str, ...]
) -> Side | WholeSchema:
    if not isinstance(given, str):
        return given
    where = request.where
    return schema_named(given, settings, where) or side_named(given, settings, key, where, **request.file_format)


def _pairs(
    systems: Systems, source: Side | WholeSchema, target: Side | WholeSchema, request: Request
) -> tuple[list[Pair], list[str]]:
    """The pairs of tables to compare, and sentences on the tables that are left out."""
    if isinstance(source, Side) and isinstance(target, Side):
        return [Pair("", source, target)], []
    if isinstance(source, Side) or isinstance(target, Side):
        schema = source if isinstance(source, WholeSchema) else target
        raise BadRequest(
            f"{schema.label} is a whole schema, which can be compared only with another. For files, start it with ./"
        )
    if request.columns:
        raise BadRequest("--column is for two single tables. Of a schema's tables, leave columns out with --ignore.")
    return pair_tables(systems, source, target)


def _warehouse(settings: Settings, sides: Sequence[Side], scratch: Path) -> Warehouse:
    """Where the comparison runs: in BigQuery only if one side is there, and otherwise in DuckDB."""
    if settings.gcp_project_id and any(side.system == "warehouse" for side in sides):
        return open_warehouse(settings, next(filter(None, (side.locating_table() for side in sides)), None), scratch)
    return DuckDBWarehouse(settings, scratch)
