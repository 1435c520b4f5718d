"""From the verdicts to the findings: which columns differ, and how many keys there are of each kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from consistencia_assets.compare.coverage import Coverage
from consistencia_assets.compare.values import Rule
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.warehouse.interface import Column, Row, Schema

KINDS = ("missing", "surplus", "different", "duplicated", "no_key")
DIFFERENCES = Schema(
    "findings",
    (
        Column("record_key", "STRING", "The key, as a JSON array if it is composite."),
        Column("kind", "STRING", f"One of: {', '.join(KINDS)}.", required=True),
        Column("column_name", "STRING", "For `different`, the column, as the source names it."),
        Column("expected", "STRING", "The source's value. For `duplicated` and `no_key`, its number of such rows."),
        Column("found", "STRING", "Likewise, the target's."),
        Column("group_name", "STRING", "The row's value of `group_by`."),
    ),
)
SHOWN = Schema("findings", DIFFERENCES.columns[:-1])
UNSETTLED = Schema(
    "unsettled",
    (
        *DIFFERENCES.columns[:3],
        Column("fingerprint", "STRING", "A hash of the key, the fault and the copy's value.", required=True),
        Column("pending_since", "TIMESTAMP", "`run_at` of the first of the runs in a row that found it.", True),
        Column("unmatched_since", "TIMESTAMP", "Likewise, of the runs that found any fault of the key.", True),
    ),
)
# At a time. A join of many rows of hundreds of columns would not fit in DuckDB's memory.
_COLUMNS_JOINED = 40
EQUAL_AFTER_ALL = Schema("equal_after_all", (Column("record_key", "STRING"), Column("position", "INT64")))


@dataclass(frozen=True)
class Listed:
    """What the second look made of the suspects."""

    # Keys of each kind, and rows for `no_key`.
    kinds: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))
    by_column: dict[str, int] = field(default_factory=dict)
    # By each outcome of outcomes.sql: its keys, source_rows and target_rows.
    outcomes: dict[str, Row] = field(default_factory=dict)


@dataclass(frozen=True)
class Counts:
    source_rows: int
    target_rows: int
    # As in `Listed`.
    kinds: dict[str, int]
    by_column: dict[str, int]
    # Keys that do not match, and changed too recently to be judged.
    pending: int
    # Keys that were found equal, or at fault. It is not stored.
    judged: int = 0
    # None for a run that was stored before 0.3.0.
    coverage: Coverage | None = None

    @property
    def found(self) -> int:
        return sum(self.kinds.values())

    @property
    def extent(self) -> str:
        """What a verdict on these counts is about, such as "in 2 of 9 columns"."""
        return self.coverage.extent if self.coverage else "in the columns that were compared"

    def row(self) -> Row:
        """For `--json`."""
        sizes = {"source_rows": self.source_rows, "target_rows": self.target_rows}
        return {**sizes, **self.kinds, "pending": self.pending, "by_column": self.by_column} | (
            self.coverage.row() if self.coverage else {}
        )


def find_differences(work: WorkArea, rules: Sequence[Rule], pairs: Sql) -> None:
    """Fills `differences`, with a row for each key and column that differs. `pairs` has expected0, found0 and so on."""
    nothing = "STRUCT(0 AS position, FALSE AS unsure, '' AS expected, '' AS found)"
    entries, can_be_unsure = [], False
    for n, rule in enumerate(rules):
        values = f"expected{n}", f"found{n}"
        unsure = rule.unsure(*values)
        can_be_unsure |= unsure is not None
        shown = f"CAST({values[0]} AS STRING) AS expected, CAST({values[1]} AS STRING) AS found"
        entries.append(
            f"IF({rule.differs(*values)}, STRUCT({n} AS position, {unsure or 'FALSE'} AS unsure, {shown}), NULL)"
        )
    groups = [entries[n : n + _COLUMNS_JOINED] for n in range(0, len(entries), _COLUMNS_JOINED)] or [[]]
    parts = [f"differences_{n}" for n in range(len(groups))] if len(groups) > 1 else ["differences"]
    found = 0
    for part, group in zip(parts, groups, strict=True):
        listed = Sql(", ".join([f"IF(FALSE, {nothing}, NULL)", *group]))
        found += work.naming(entries=listed, pairs=pairs).build("compare/differences.sql", into=part)
    if len(parts) > 1:
        work.build_from("differences", " UNION ALL ".join(f"SELECT * FROM {{{part}}}" for part in parts))
    if found and can_be_unsure:
        work.build("compare/unsure.sql")
        if work.load(EQUAL_AFTER_ALL, (_equal(batch, rules) for batch in work.batches("unsure"))):
            work.build("compare/sure_differences.sql", into="differences")


def column_names(rules: Sequence[Rule]) -> Sql:
    text = "(SELECT position, column_name FROM UNNEST(@compared) AS column_name WITH OFFSET AS position)"
    return Sql(text, parameters={"compared": [rule.source.name for rule in rules]})


def list_findings(work: WorkArea) -> Listed:
    """Fills `findings`."""
    work.build("compare/findings.sql")
    listed = Listed()
    for row in work.rows("compare/counts.sql"):
        if row["outcome"]:
            listed.outcomes[row["outcome"]] = row
        elif row["column_name"] is not None:
            listed.by_column[row["column_name"]] = row["keys"]
        else:
            listed.kinds[row["kind"]] = row["keys"]
    if keyless := listed.outcomes.get("no_key"):
        listed.kinds["no_key"] = keyless["source_rows"] + keyless["target_rows"]
    return listed


def sample_of(work: WorkArea) -> list[Row]:
    return work.rows("compare/sample.sql")


def _equal(batch: pa.RecordBatch, rules: Sequence[Rule]) -> pa.RecordBatch:
    rows = zip(*(batch[name].to_pylist() for name in ("position", "expected", "found")), strict=True)
    same = pa.array([rules[position].same(expected, found) for position, expected, found in rows], pa.bool_())
    return batch.filter(same).select(EQUAL_AFTER_ALL.names).cast(EQUAL_AFTER_ALL.arrow)
