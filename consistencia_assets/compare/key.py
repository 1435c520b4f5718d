"""The key by which the rows of two sides are matched, as pieces of SQL."""

from dataclasses import dataclass

from consistencia_assets.warehouse.sql import Fragment


@dataclass(frozen=True)
class Key:
    # The key's columns. They have these names in every query of a comparison, on both sides.
    names: tuple[str, ...]
    # The columns that name a record in a report, if fewer than all of them are enough. Empty means all of them.
    shown_by: tuple[str, ...] = ()

    @property
    def parts(self) -> list[Fragment]:
        """Each column by itself, for a template to loop over."""
        return [Fragment(name) for name in self.names]

    @property
    def columns(self) -> Fragment:
        """The columns with commas between them, for a SELECT, a GROUP BY or a USING."""
        return Fragment(", ".join(self.names))

    @property
    def is_complete(self) -> Fragment:
        """A condition that is true for a row in which no column of the key is NULL."""
        return Fragment(f"({' AND '.join(f'{name} IS NOT NULL' for name in self.names)})")

    @property
    def text(self) -> Fragment:
        """The key as one text, as reports store it in `record_key`. A key of several columns is a JSON array."""
        texts = [f"CAST({name} AS STRING)" for name in self.shown_by or self.names]
        return Fragment(texts[0] if len(texts) == 1 else f"CAST(TO_JSON_STRING([{', '.join(texts)}]) AS STRING)")
