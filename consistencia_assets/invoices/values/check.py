"""Gives an invoice layer's keys to the engine's comparison of values."""

from collections.abc import Mapping
from dataclasses import dataclass

from consistencia_assets.compare.differences import column_names, find_differences
from consistencia_assets.compare.matching import Matching
from consistencia_assets.compare.values import Rule, signed
from consistencia_assets.core.text import count_of
from consistencia_assets.invoices.report import DIFFERENCES
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.gaps.schemas import SIGHTED
from consistencia_assets.warehouse.interface import Column, Schema

_COMPARED = Schema(
    "compared", (Column("columnas", "STRING"), Column("columnas_como", "STRING"), Column("valores_pendientes", "INT64"))
)
_WRONG = "FROM {open_gaps} WHERE tipo = 'diferente'"
WRONG_IN_GAPS = Schema("wrong_in_gaps", SIGHTED.columns)


@dataclass(frozen=True)
class ValueCheck:
    matching: Matching
    # By their columns in the work tables. With none, only keys are compared.
    rules: Mapping[str, Rule]

    def suspects(self, source: Sql, target: Sql, *, nulls_too: bool = False) -> Sql | None:
        """The source's keys that no row of the target has with the same values."""
        if not self.rules:
            return None

        def of(side: str, rows: Sql) -> Sql:
            forms = [rule.form(getattr(rule, side), column) for column, rule in self.rules.items()]
            return signed(rows, [*self.matching.key, *forms])

        texts = [column for column, rule in self.rules.items() if rule.target.kind != "timestamp"]
        nulls = "".join(f" OR {column} IS NULL" for column in texts) * nulls_too
        text = f"(SELECT {{key}} FROM {{source}} WHERE signature NOT IN (SELECT signature FROM {{target}}){nulls})"
        return Sql(text, {"source": of("source", source), "target": of("target", target)})

    def look(self, work: WorkArea, source: Sql, copies: Sql, newest: str) -> Sql:
        """Fills `value_pairs` and `differences`. Returns the keys of the wrong values that are not shown mended.

        Both queries have the key, the values and `due`. `source` has a row for each key, with the columns of a
        sighting and `is_outside`. Of a key's `copies`, the first in the order `newest` is judged. A copy whose
        `due` is NULL can show that a value is right, but never that it is wrong.
        """
        if not self.rules:
            return Sql(f"(SELECT {{key}} {_WRONG})")
        work, rules = self._on(work), list(self.rules.items())
        paired = ", ".join(f"source.{v} AS expected{n}, copy.{v} AS found{n}" for n, (v, _) in enumerate(rules))
        differs = " OR ".join(f"({rule.differs(f'source.{v}', f'copy.{v}')})" for v, rule in rules)
        order = Sql(", ".join([newest, differs, *(f"copy.{v}" for v in self.rules)]))
        work.naming(source=source, copies=copies, paired=Sql(paired), newest=order).build(
            "invoices/values/value_pairs.sql"
        )
        find_differences(work, list(self.rules.values()), Sql("{value_pairs}"))
        return Sql("{invoices/values/not_mended.sql}", parameters={"covered": self._covered(work)})

    def judge_gaps(self, work: WorkArea) -> None:
        """If any gap is open, fills WRONG_IN_GAPS, and corrects `looks` so that no gap closes with unjudged values."""
        if not work.size("open_gaps"):
            return
        if not self.rules:
            work.load(WRONG_IN_GAPS, [])
            return
        work, looked_at = (
            self._on(work).naming(column_names=column_names(list(self.rules.values()))),
            work.size("looks"),
        )
        covered = self._covered(work)
        judged, _ = work.together(
            lambda: work.build("invoices/values/judged_looks.sql", into="looks"),
            lambda: work.given(covered=covered).build("invoices/values/wrong_in_gaps.sql"),
        )
        if judged < looked_at:
            work.systems.announce(
                f"The values of {count_of(looked_at - judged, 'invoice')} that arrived could not be compared."
                " Such a gap stays open until a later run or `consistencia verify` compares them."
            )

    def conclude(self, work: WorkArea, judged: str = "TRUE") -> None:
        """After `look`, fills `different`, `report_differences` and `compared`. `judged` is a condition on `rfc`."""
        how = [f"{rule.source.name} as {rule.compared_as}" for rule in self.rules.values() if rule.compared_as]
        compared = {"columnas": ",".join(self.names) or None, "columnas_como": "; ".join(how) or None}
        if not (self.rules and work.size("differences")):
            work.load_rows(_COMPARED, [{**compared, "valores_pendientes": 0}])
            work.load(Schema("different", (*SIGHTED.columns, Column("is_outside", "BOOL"))), [])
            work.load(DIFFERENCES, [])
            return
        work = self._on(work).naming(judged=Sql(judged), column_names=column_names(list(self.rules.values())))
        pending, _ = work.together(
            lambda: work.count(Sql("{invoices/values/pending.sql}")),
            lambda: work.build_all("invoices/values", "different", "report_differences"),
        )
        work.load_rows(_COMPARED, [{**compared, "valores_pendientes": pending}])

    @property
    def names(self) -> list[str]:
        return [rule.source.name for rule in self.rules.values()]

    def _covered(self, work: WorkArea) -> list[str]:
        """The open gaps' lists of columns that are all compared here. A look can say nothing of any other gap."""
        stored = set(filter(None, work.column("open_gaps", "columnas")))
        return sorted(columns for columns in stored if set(columns.split(",")) <= set(self.names))

    def _on(self, work: WorkArea) -> WorkArea:
        # An id names one uuid and RFC.
        record_key = "id" if "id" in self.matching.key else "CAST(TO_JSON_STRING([uuid, rfc]) AS STRING)"
        return self.matching.on(work).naming(record_key=Sql(record_key))
