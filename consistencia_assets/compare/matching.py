"""Sets two sides against each other by key: the suspects, the verdicts on them, and the evidence for gaps.

A side comes as a query with the key's columns and a `signature`, a number that stands for its values. For the
verdicts it also has `in_window`, and `due`, which is false for a row that is too new to judge.
"""

from collections.abc import Callable
from dataclasses import dataclass

from consistencia_assets.store.work import Sql, Work


@dataclass(frozen=True)
class Matching:
    key: tuple[str, ...]
    # When two signatures, `expected` and `found`, show a difference.
    unlike: str = "found != expected"

    def on(self, work: Work) -> Work:
        """The work, whose queries may now name `{key}` and `{has_key}`."""
        has_key = " AND ".join(f"{column} IS NOT NULL" for column in self.key)
        return work.naming(key=Sql(", ".join(self.key)), has_key=Sql(f"({has_key})"), unlike=Sql(f"({self.unlike})"))

    def find_suspects(self, work: Work, source: Sql, target: Sql) -> int:
        """Fills `suspects`."""
        return self.on(work).naming(source=source, target=target).build("compare/suspects.sql")

    def gather_sought(self, work: Work, *, suspects: bool = True, gaps: Sql | None = None) -> int:
        """Fills `sought` with the keys that get a second look. `gaps` has the key's columns."""
        parts = ["SELECT {key}, source_rows, target_rows FROM {suspects} WHERE {has_key}"] * suspects
        parts += ["SELECT {key}, 0 AS source_rows, 0 AS target_rows FROM {gaps}"] * bool(gaps)
        work = self.on(work).naming(keys=Sql(f"({' UNION ALL '.join(parts)})", {"gaps": gaps} if gaps else {}))
        return work.build("compare/sought.sql")

    def judge(self, work: Work, source: Sql, target: Sql) -> None:
        """From both sides' rows at the second look, fills `verdicts`."""
        self.on(work).naming(source=source, target=target).build("compare/verdicts.sql")

    def look_at_gaps(
        self, work: Work, gaps: Sql, is_whole: Callable[[str, int], bool], differences: Sql | None = None
    ) -> None:
        """From `verdicts`, fills `looks`. `gaps` has gap_id, tipo and the key's columns.

        A key's absence closes a gap only if its side `is_whole`: one that is being loaded again lacks it too.
        """
        differing = differences or Sql("(SELECT {key} FROM {verdicts} WHERE is_unlike)")
        work = self.on(work).naming(gaps=gaps, differing=differing)
        work.given(trusted=["source", "target"]).build("compare/looks.sql")
        gone = {row["absent_from"]: row["gaps"] for row in work.rows("compare/absent_gaps.sql")}
        if doubted := [side for side, count in gone.items() if not is_whole(side, count)]:
            count = sum(gone[side] for side in doubted)
            work.systems.announce(f"The {doubted[0]} lacks {count:,} gap(s), and most of what it had. They stay open.")
            work.given(trusted=[side for side in gone if side not in doubted]).build("compare/looks.sql")


def has_most(rows_now: int, gone: int, counted_before: int) -> bool:
    """Whether a side is whole: it has rows, and with those that are gone, most of what the last run counted."""
    return rows_now > 0 and rows_now + gone > counted_before / 2
