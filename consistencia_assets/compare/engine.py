"""Compares two sides, key by key, inside the warehouse."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import pyarrow as pa

from consistencia_assets.compare.accounting import Outcomes, coverage_of
from consistencia_assets.compare.comparison import Comparison, Plan, make_plan, without_deleted_rows
from consistencia_assets.compare.coverage import SideName
from consistencia_assets.compare.differences import (
    DIFFERENCES,
    UNSETTLED,
    Counts,
    Listed,
    column_names,
    find_differences,
    list_findings,
)
from consistencia_assets.compare.matching import Matching
from consistencia_assets.compare.side_rows import MOST_KEYS_LOOKED_UP, FirstRead, Scope, SideRows
from consistencia_assets.compare.values import instant
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.side import Field, Selected, Selection
from consistencia_assets.warehouse.published import as_declared
from consistencia_assets.warehouse.sql import Relation

CHECKSUMS_FROM_ROWS, ROWS_PER_BUCKET = 500_000, 200
# A busy row's copy may be behind at run after run, with another value each time. After this long, that is a finding.
_LONGEST_PENDING = timedelta(days=7)


@dataclass(frozen=True)
class Engine:
    work: WorkArea
    plan: Plan
    matching: Matching
    source: SideRows
    target: SideRows
    show_values: bool

    @classmethod
    def of(cls, work: WorkArea, comparison: Comparison, scope: Scope) -> "Engine":
        comparison = without_deleted_rows(work.systems, comparison)
        plan = make_plan(work.systems, comparison)
        matching = Matching(tuple(f"k{n}" for n in range(len(plan.keys))))
        source = SideRows("source", comparison.source, plan, scope)
        target = SideRows("target", comparison.target, plan, scope)
        texts = [f"CAST({column} AS STRING)" for column in matching.key]
        record_key = texts[0] if len(texts) == 1 else f"CAST(TO_JSON_STRING([{', '.join(texts)}]) AS STRING)"
        suspects = Sql("(SELECT {key}, source_rows, target_rows FROM {first_pass} WHERE outcome = 'suspect')")
        work = matching.on(work).naming(record_key=Sql(record_key), suspects=suspects)
        return cls(work, plan, matching, source, target, comparison.show_values)

    def compare(self, gaps: Sql | None = None, earlier_unsettled: Sql | None = None) -> Counts:
        """Fills `findings`, as DIFFERENCES, and with a settle time `unsettled`, as UNSETTLED.

        The keys of `gaps` get the second look too. `earlier_unsettled` is what the run before left in `unsettled`.
        """
        work, sides = self.work, (self.source, self.target)
        self._require_readable_dates()
        source, target = (side.read(work) for side in sides)
        unread = {side.name: side.side.left_out(work.systems) for side in sides}
        work.systems.progress("Comparing", 0, None)
        outcomes, listed = self._first_pass(source, target), Listed()
        if "suspect" in outcomes.rows or gaps:
            sought = self.matching.gather_sought(work, Sql("{suspects}"), gaps=gaps)
            self._look_again(sought, source.given, target.given)
            listed = self._list_findings(gaps, earlier_unsettled)
            outcomes = replace(outcomes, rows={**outcomes.rows, **listed.outcomes})
        else:
            work.load(DIFFERENCES, [])
            if self.source.scope.settle:
                work.load(UNSETTLED, [])
        return Counts(
            outcomes.compared("source"),
            outcomes.compared("target"),
            listed.kinds,
            listed.by_column,
            pending=outcomes.keys("pending"),
            judged=outcomes.of("source", "matched") + outcomes.keys("judged"),
            coverage=coverage_of(self.source, self.target, outcomes, unread),
        )

    def look_at_gaps(self, gaps: Sql) -> None:
        """The second look, for their keys alone."""
        self._look_again(self.matching.gather_sought(self.work, gaps=gaps), None, None)

    def gaps(self, since: datetime) -> Sql:
        """The open gaps that were seen since then, with their keys in columns again."""
        size, columns = len(self.plan.keys), []
        for n, rule in enumerate(self.plan.keys):
            text = "clave" if size == 1 else f"IF(STARTS_WITH(clave, '[\"'), JSON_VALUE(clave, '$[{n}]'), NULL)"
            columns.append(f"SAFE_CAST({text} AS {'INT64' if rule.has_integer_keys else 'STRING'}) AS k{n}")
        keyed = f"SELECT *, {', '.join(columns)} FROM {{open_gaps}} WHERE last_missed >= @keyed_since"
        return Sql(f"(SELECT * FROM ({keyed}) WHERE {{has_key}})", parameters={"keyed_since": since})

    def source_has_dates(self) -> bool:
        """Whether it has a row that some window would hold."""
        field = self.plan.source.dated_by
        return bool(field and self._count_dates(self.source, field, "{dated} IS NOT NULL"))

    def _first_pass(self, source: FirstRead, target: FirstRead) -> Outcomes:
        """Fills `first_pass`, which has the suspects."""
        work, key, rows = self.work, self.matching.key, self._rows_if_checksums_gain(source, target)
        if rows:
            among = self._unlike_buckets(
                self.source.signed(source.rows), self.target.signed(target.rows), rows["source"]
            )
            source, target = source.among(among), target.among(among)
        work.naming(
            source=self.source.signed(source.rows),
            target=self.target.signed(target.rows),
            all_of_source=source.rows,
            all_of_target=target.rows,
            grouped_by=Sql("{key}, set_aside"),
            key_of_a_suspect=Sql(", ".join(f"IF(outcome = 'suspect', {name}, NULL) AS {name}" for name in key)),
            null_key=Sql(", ".join(["NULL"] * len(key))),
        ).build("compare/first_pass.sql")
        outcomes = {row["outcome"]: row for row in work.rows("compare/first_outcomes.sql")}
        return Outcomes(outcomes, {side: count - outcomes["read"][f"{side}_rows"] for side, count in rows.items()})

    def _rows_if_checksums_gain(self, source: FirstRead, target: FirstRead) -> dict[SideName, int]:
        """Checksums take a further read, which BigQuery would bill, and for which a log would be sorted again."""
        if self.plan.source.latest_by or self.plan.target.latest_by or self.work.systems.settings.gcp_project_id:
            return {}
        if (ours := self.work.count(source.rows)) < CHECKSUMS_FROM_ROWS:
            return {}
        theirs = self.work.count(target.rows)
        return {"source": ours, "target": theirs} if theirs >= CHECKSUMS_FROM_ROWS else {}

    def _list_findings(self, gaps: Sql | None = None, earlier_unsettled: Sql | None = None) -> Listed:
        """After the second look, fills `findings`."""
        scope, plan = self.source.scope, self.plan
        work = self.work.naming(column_names=column_names(plan.values)).given(show_values=self.show_values)
        pending = Sql("(SELECT '' AS record_key LIMIT 0)")
        if scope.settle:
            no_earlier = Sql(f"(SELECT {as_declared(UNSETTLED, lacking=UNSETTLED.names)} LIMIT 0)")
            work.naming(earlier_unsettled=earlier_unsettled or no_earlier).given(now=scope.now).build(
                "compare/unsettled.sql"
            )
            known = "(SELECT clave FROM {gaps} WHERE tipo = 'faltante')" if gaps else "(SELECT '' AS clave LIMIT 0)"
            names = {"known_missing": Sql(known, {"gaps": gaps} if gaps else {})}
            limits = {
                "settled_before": scope.now - scope.settle,
                "unmatched_too_long_before": scope.now - max(scope.settle, _LONGEST_PENDING),
            }
            pending = Sql("{compare/pending_keys.sql}", names, limits)
        return list_findings(work.naming(pending_keys=pending).given(is_composite=len(plan.keys) > 1))

    def _unlike_buckets(self, source: Sql, target: Sql, rows: int) -> Sql:
        """A condition that every suspect meets. Summing by bucket takes a tenth of the time of grouping by key."""
        bucket = Sql(f"MOD(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({{key}}))), {rows // ROWS_PER_BUCKET + 1})")
        work = self.work.naming(source=source, target=target, bucket=bucket)
        is_unique = any(rule.source.is_unique and rule.has_integer_keys for rule in self.plan.keys)
        # That too takes half the time of grouping.
        may_repeat = not is_unique and work.count(Sql("(SELECT DISTINCT {key} FROM {source})")) != rows
        if not work.given(may_repeat=may_repeat).build("compare/unlike_buckets.sql"):
            return Sql("FALSE")
        return Sql("{bucket} IN (SELECT bucket FROM {unlike_buckets})", {"bucket": bucket})

    def _require_readable_dates(self) -> None:
        """A time that cannot be read would put its row in the wrong windows."""
        for rows, roles in ((self.source, self.plan.source), (self.target, self.plan.target)):
            for field in filter(None, (roles.dated_by, roles.updated) if rows.scope.window else ()):
                if field.kind != "text" or field.cell_kind in ("date", "timestamp"):
                    continue
                if unreadable := self._count_dates(rows, field, "TRIM(c0) != '' AND {dated} IS NULL"):
                    raise Refused(
                        f"In {rows.side.label}, {field.name} is text that is no time in {count_of(unreadable, 'row')},"
                        " which no window can place. Write it as 2026-07-27 14:30, or compare a view that parses it."
                    )

    def _count_dates(self, rows: SideRows, field: Field, condition: str) -> int:
        """Reads that column alone, at any date."""
        dates = rows.side.read(
            self.work.systems, self.work.new, f"{rows.name}_dates", Selection((Selected(field, "timestamp"),), 1)
        )
        names: dict[str, Relation | Sql] = {"dates": dates, "dated": Sql(instant(field, "c0"))}
        return self.work.count(Sql(f"(SELECT c0 FROM {{dates}} WHERE {condition})", names))

    def _look_again(self, sought: int, source_read: Relation | None, target_read: Relation | None) -> None:
        work, keys = self.work, None
        work.systems.progress(f"Looking again at {sought:,} key(s)", 0, None)
        if sought <= MOST_KEYS_LOOKED_UP:
            schema = pa.schema([(name, pa.string()) for name in self.matching.key])
            batches = [batch.select(schema.names).cast(schema) for batch in work.batches("sought")]
            keys = pa.Table.from_batches(batches, schema)
        source, target = self.source.look_up(work, keys, source_read), self.target.look_up(work, keys, target_read)
        self.matching.judge(work, source, target)
        paired = [f"source.v{n} AS expected{n}, target.v{n} AS found{n}" for n in range(len(self.plan.values))]
        pairs = Sql("{compare/unlike_pairs.sql}", {"paired": Sql(", ".join(paired) or "TRUE AS no_values")})
        find_differences(work, self.plan.values, pairs)
