"""What has changed in the columns of a source or of a declaration, and what a load does about it."""

from collections.abc import Iterator
from dataclasses import dataclass

from consistencia_assets.feeds.copy.notices import listed
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Identifier, Query
from consistencia_assets.warehouse.published import is_adopted

# The states of a column that the copy has, and that is no longer copied.
# The source has dropped it. It keeps its values in the rows that were not written since.
DROPPED = "dropped"
# The declaration leaves it out, and it has no values.
EMPTIED = "emptied"
# The declaration left it out before any release emptied such columns. An upgrade erases nothing, so it has values.
RETAINED = "retained"
_FORGET_VALUES = """
UPDATE {differences} SET expected = NULL, found = NULL WHERE comparison = @layer AND kind = 'different'"""


@dataclass(frozen=True)
class SchemaChanges:
    """Each list has the copy's names of columns."""

    added: list[str]
    dropped: list[str]
    # With the source's type before and after.
    retyped: list[str]
    to_empty: list[str]
    # As `Position` has them, once this load is written.
    former_columns: dict[str, str]

    @classmethod
    def of(cls, work: WorkArea, layout: Layout) -> "SchemaChanges":
        if not layout.exists:
            return cls([], [], [], [], {})
        position, copy = layout.position, layout.copy
        was_copied = {name.lower() for name in position.types}
        renamed = {name.lower(): stored.lower() for name, stored in copy.rename.items()}
        # A column that is left out may have lost its entry in `rename` at the same time.
        was_renamed = {name: stored for stored, name in position.renamed_from.items()}

        def in_the_copy(*names: str) -> set[str]:
            lower = {name.lower() for name in names}
            return lower | {stored[name] for stored in (renamed, was_renamed) for name in lower if name in stored}

        left_out = in_the_copy(*(field.name for field in layout.fields), *copy.ignore, *copy.ignore_if_present)
        if copy.columns is not None:
            left_out |= (was_copied | set(position.former_columns or ())) - in_the_copy(*copy.columns)
        states, dropped, to_empty = {}, [], []
        for spelt in layout.others:
            name = spelt.lower()
            state = (position.former_columns or {}).get(name)
            is_newly_left_out = position.former_columns is not None and state in (DROPPED, None)
            if name in left_out and (name in was_copied or is_newly_left_out):
                state = EMPTIED
                to_empty.append(spelt)
            elif name in was_copied:
                state = DROPPED
                dropped.append(spelt)
            elif position.former_columns is None and name in left_out:
                state = RETAINED if _has_values(work, layout, spelt) else EMPTIED
            if state:
                states[name] = state
        added = [
            one.name for one in layout.columns if one.is_new or (was_copied and one.name.lower() not in was_copied)
        ]
        return cls(added, dropped, list(_retyped(layout, added)), to_empty, states)

    @property
    def notices(self) -> list[Notice]:
        sentences = {
            "Added to the copy, and filled: {}.": self.added,
            "Dropped by the source, and NULL in each row that is written from now on: {}.": self.dropped,
            "With another type: {}.": self.retyped,
            "No longer copied, and emptied: {}.": self.to_empty,
        }
        details = tuple(sentence.format(listed(names)) for sentence, names in sentences.items() if names)
        step = "see whether the models that read the copy need the same change"
        return [Notice(headline="its columns have changed", details=details, step=step)] if details else []

    @property
    def retained(self) -> list[str]:
        return [name for name, state in self.former_columns.items() if state == RETAINED]

    def statements(self, work: WorkArea, layout: Layout) -> Iterator[Query]:
        """Rows that are marked as deleted lose the values too, and so do the feed's findings in the report."""
        if names := {f"emptied{n}": Identifier(name) for n, name in enumerate(self.to_empty)}:
            to_null = ", ".join(f"{{{alias}}} = NULL" for alias in names)
            yield layout.on(work).naming(**names).bind("empty_columns", f"UPDATE {{target}} SET {to_null} WHERE TRUE")
        starts_erasing = layout.exists and layout.copy.erases and not layout.position.erases
        if (self.to_empty or starts_erasing) and is_adopted(work.systems, COMPARISON_DIFFERENCES):
            report = work.naming(differences=in_report(work.systems.settings, COMPARISON_DIFFERENCES))
            yield report.bind("forget_values", _FORGET_VALUES)


def _retyped(layout: Layout, added: list[str]) -> Iterator[str]:
    """Format 2 stored no names of types, so there only a type that the copy tells apart shows."""
    for one in layout.columns:
        was, now = layout.position.type_names.get(one.name), one.field.type_name
        if one.name in added or was == now:
            continue
        if was:
            yield f"{one.name} ({was} to {now})"
        elif one.is_widened or layout.position.types.get(one.name, one.source_type) != one.source_type:
            yield f"{one.name} (to {now})"


def _has_values(work: WorkArea, layout: Layout, name: str) -> bool:
    rows = Sql("(SELECT 1 AS one FROM {target} WHERE {former} IS NOT NULL)", {"former": Identifier(name)})
    return bool(layout.on(work).count(rows))
