"""What became of the comparison of one pair of tables, in a form that any report can show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from consistencia_assets.compare.coverage import SideName
from consistencia_assets.compare.reports.causes import likely_causes
from consistencia_assets.compare.tables.counts import Counts, describe_findings
from consistencia_assets.compare.tables.findings import sample_findings
from consistencia_assets.compare.tables.sides import TableFindings, TableSides
from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.warehouse.interface import Row


@dataclass(frozen=True)
class Result:
    """It has exactly one of `counts`, `only_in` and `error`. The last two occur only when two schemas are compared."""

    # The table's name within its schema. It is empty if two single tables were compared.
    name: str
    counts: Counts | None = None
    # The side that alone has a table of this name.
    only_in: SideName | None = None
    # Why the tables could not be compared.
    error: str | None = None
    # The columns of the key. With none, whole rows were compared.
    key: Sequence[str] = ()
    # A few findings of each kind, and a sentence for each cause that the findings show plainly.
    sample: Sequence[Row] = ()
    causes: Sequence[str] = ()
    show_values: bool = True

    @property
    def differs(self) -> bool:
        return bool(self.only_in or (self.counts and self.counts.found))

    @property
    def is_equal(self) -> bool:
        return not (self.differs or self.error)

    @property
    def how(self) -> str:
        """How the rows were matched, as in "by id"."""
        return f"by {', '.join(self.key)}" if self.key else "as whole rows"

    @property
    def verdict(self) -> str:
        if self.counts:
            found, extent = self.counts.found, self.counts.extent
            return f"{describe_findings(found, extent)}." if found else f"No difference {extent}."
        return f"Only the {self.only_in} has it." if self.only_in else f"It could not be compared: {self.error}"

    def row(self) -> Row:
        """The result as `--json` prints it."""
        if self.counts:
            return {**self.counts.row(), "key": list(self.key), "causes": list(self.causes)}
        return {"only_in": self.only_in} if self.only_in else {"error": self.error}


@dataclass(frozen=True)
class Compared:
    """A result with the work tables behind it. Those last only until the next pair of tables is compared."""

    result: Result
    # None if the result has no counts.
    tables: tuple[TableSides, TableFindings] | None = None

    @classmethod
    def of(cls, name: str, sides: TableSides, found: TableFindings) -> Self:
        has_findings = bool(found.counts.found)
        result = Result(
            name,
            found.counts,
            key=[rule.source.name for rule in sides.plan.keys],
            sample=sample_findings(sides.work, found.listing.findings) if has_findings else (),
            causes=list(likely_causes(sides, found)) if has_findings and sides.show_values else (),
            show_values=sides.show_values,
        )
        return cls(result, (sides, found))


@dataclass(frozen=True)
class Heading:
    """What a report is about."""

    source: str
    target: str
    is_of_schemas: bool = False
    # Sentences on the tables of two schemas that were not looked at.
    notes: Sequence[str] = ()

    def row(self, results: Sequence[Result]) -> Row:
        """The results as `--json` prints them."""
        if not self.is_of_schemas:
            return results[0].row()
        return {"tables": {result.name: result.row() for result in results}, "notes": list(self.notes)}

    def verdict(self, results: Sequence[Result]) -> str:
        if not self.is_of_schemas:
            return results[0].verdict
        if all(result.is_equal for result in results):
            # A table's verdict says what it left out, and so must one that stands for many.
            limited = sum(
                bool(one.counts and one.counts.coverage and one.counts.coverage.is_partial) for one in results
            )
            caveat = f" In {limited:,} of them, something was left out or had a tolerance." if limited else ""
            return f"No difference in {count_of(len(results), 'table')}.{caveat}"
        parts = {
            ("is equal", "are equal"): sum(result.is_equal for result in results),
            ("differs", "differ"): sum(result.differs and not result.only_in for result in results),
            ("is on one side only", "are on one side only"): sum(bool(result.only_in) for result in results),
            ("could not be compared",) * 2: sum(bool(result.error) for result in results),
        }
        counted = [count_of(count, *words) for words, count in parts.items() if count]
        return f"Of {count_of(len(results), 'table')}, {join_with_and(counted)}."


def worst_first(results: Sequence[Result]) -> list[Result]:
    """Those that could not be compared, then those that differ, and then the equal ones."""
    return sorted(results, key=lambda result: (not result.error, not result.differs))
