"""Works out how the copy must change to have the wanted rows, and the statements that change it so."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from consistencia_assets.feeds.mail.declaration import CopyColumns
from consistencia_assets.feeds.table.staging import any_of
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.warehouse.interface import Identifier, Query

_IS_AMONG = (
    "EXISTS (SELECT 1 FROM {listed} AS listed"
    " WHERE listed._hash = COALESCE(stored._hash, '') AND listed._row = COALESCE(stored._row, 0))"
)


@dataclass(frozen=True)
class Changes:
    """Counts of rows. The rows themselves are in the work tables `arriving` and `leaving`."""

    # The copy's, before the change.
    live_rows: int = 0
    arriving: int = 0
    # Of the arriving rows: those that the copy has, and those that it has live.
    stored: int = 0
    rewritten: int = 0
    leaving: int = 0
    # Of the leaving rows. The others are marked.
    removed: int = 0

    @classmethod
    def of(cls, work: WorkArea, columns: CopyColumns, *, is_a_proof: bool, has_new_key: bool = False) -> Self:
        """`work` is from `Tables.on`."""
        if not columns.exists:
            rows = work.build("feeds/mail/wanted.sql", into="arriving")
            return cls(arriving=rows)
        others = "".join(f", o{n}" for n in range(len(columns.others)))
        differs = any_of([f"wanted.v{n} IS DISTINCT FROM stored.v{n}" for n in range(len(columns.values))])
        work = work.naming(others=Sql(others), differs=Sql(differs))
        work = work.given(is_a_proof=is_a_proof, has_new_key=has_new_key)
        arriving, leaving = work.together(
            lambda: work.build("feeds/mail/arriving.sql"), lambda: work.build("feeds/mail/leaving.sql")
        )
        return cls(arriving=arriving, leaving=leaving, **work.rows("feeds/mail/changes.sql")[0])

    @property
    def updated(self) -> int:
        """A row that takes the place of an earlier one counts as a change to that one."""
        return self.rewritten + min(self.removed, self.arriving - self.rewritten)

    @property
    def live_rows_after(self) -> int:
        return self.live_rows + self.arriving - self.rewritten - self.leaving

    def statements(self, work: WorkArea, columns: CopyColumns) -> Iterator[Query]:
        erases = columns.copy.erases
        delete = f"DELETE FROM {{target}} AS stored WHERE {_IS_AMONG}"
        if self.stored:
            yield work.naming(listed=work.table("arriving")).bind("delete_rewritten", delete)
        if self.leaving if erases else self.removed:
            listed = "{leaving}" if erases else "(SELECT * FROM {leaving} WHERE is_removed)"
            yield work.naming(listed=Sql(listed)).bind("delete_replaced", delete)
        if self.leaving > self.removed and not erases:
            mark = f"UPDATE {{target}} AS stored SET _deleted_at = @now WHERE _deleted_at IS NULL AND {_IS_AMONG}"
            yield work.naming(listed=work.table("leaving")).given(now=work.systems.settings.now()).bind("mark", mark)
        if self.arriving:
            values = {f"v{n}": column.name for n, column in enumerate(columns.values)}
            values |= {f"o{n}": name for n, name in enumerate(columns.others)}
            into = ", ".join(f"{{{alias}}}" for alias in values)
            text = f"INSERT INTO {{target}} (_hash, _row, {into}) SELECT _hash, _row, {', '.join(values)}"
            names = {alias: Identifier(name) for alias, name in values.items()}
            yield work.naming(**names).bind("insert", f"{text} FROM {{arriving}}")
