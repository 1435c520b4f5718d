"""Sets two sides against each other by key: the suspects, the verdicts on them, and the evidence for gaps.

A side comes as a query with the key's columns and a `signature`, a number that stands for its values. For the
verdicts it also has `in_window`, and `due`, which is false for a row that is too new to judge.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.gaps.schemas import LOOKS


@dataclass(frozen=True)
class Absent:
    """The open gaps whose keys a side no longer has."""

    # source or target.
    side: str
    gaps: int
    # When the first of them opened.
    since: datetime

    def leaves_most(self, rows_now: int, rows_before: int) -> bool:
        """Whether the side still has most of its other rows. One that is being loaded again lacks those too."""
        return rows_now > max(0, rows_before - self.gaps) / 2


@dataclass(frozen=True)
class Matching:
    key: tuple[str, ...]
    # When two signatures, `expected` and `found`, show a difference.
    unlike: str = "found != expected"
    # Whether a key's newest copy can mend a wrong value, though an older one is still beside it.
    allows_older_copies: bool = False

    def on(self, work: WorkArea) -> WorkArea:
        """The work, whose queries may now name `{key}` and `{has_key}`."""
        has_key = " AND ".join(f"{column} IS NOT NULL" for column in self.key)
        return work.naming(key=Sql(", ".join(self.key)), has_key=Sql(f"({has_key})"), unlike=Sql(f"({self.unlike})"))

    def suspects(self, source: Sql, target: Sql) -> Sql:
        return Sql("{compare/suspects.sql}", {"source": source, "target": target, "grouped_by": Sql("{key}")})

    def gather_sought(
        self, work: WorkArea, suspects: Sql | None = None, *, gaps: Sql | None = None, also: Sql | None = None
    ) -> int:
        """Fills `sought` with the keys that get a second look: the suspects, the gaps, and `also` of the source."""
        parts = ["SELECT {key}, source_rows, target_rows FROM {keyed} WHERE {has_key}"] * bool(suspects)
        parts += ["SELECT {key}, 0 AS source_rows, 0 AS target_rows FROM {gaps}"] * bool(gaps)
        parts += ["SELECT {key}, 1, 0 FROM {also}"] * bool(also)
        named = {name: keys for name, keys in (("keyed", suspects), ("gaps", gaps), ("also", also)) if keys}
        work = self.on(work).naming(keys=Sql(f"({' UNION ALL '.join(parts)})", named))
        return work.build("compare/sought.sql")

    def judge(self, work: WorkArea, source: Sql, target: Sql) -> None:
        """From both sides' rows at the second look, fills `verdicts`."""
        self.on(work).naming(source=source, target=target).build("compare/verdicts.sql")

    def look_at_gaps(
        self, work: WorkArea, gaps: Sql, is_whole: Callable[[Absent], bool], differences: Sql | None = None
    ) -> None:
        """From `verdicts`, fills `looks`. `gaps` has gap_id, tipo and the key's columns.

        A key's absence closes a gap only if its side `is_whole`.
        """
        if not work.size("open_gaps"):
            work.load(LOOKS, [])
            return
        differing = differences or Sql("(SELECT {key} FROM {verdicts} WHERE is_unlike)")
        work = self.on(work).naming(gaps=gaps, differing=differing).given(older_copies=self.allows_older_copies)
        work.given(trusted=["source", "target"]).build("tracking/layers/looks.sql")
        absent = [
            Absent(row["absent_from"], row["gaps"], row["since"])
            for row in work.rows("tracking/layers/absent_gaps.sql")
        ]
        if doubted := [one for one in absent if not is_whole(one)]:
            for one in doubted:
                work.systems.announce(
                    f"The {one.side} lacks {one.gaps:,} gap(s), and most of what it had. They stay open."
                )
            work.given(trusted=[one.side for one in absent if one not in doubted]).build("tracking/layers/looks.sql")


def latest(rows: Sql, order: str) -> Sql:
    """Of a log of events, each key's first row in that order. Rows without a key all stay."""
    first = f"ROW_NUMBER() OVER (PARTITION BY {{key}} ORDER BY {order}) = 1"
    return Sql(f"(SELECT * FROM {{events}} WHERE TRUE QUALIFY {first} OR NOT {{has_key}})", {"events": rows})
