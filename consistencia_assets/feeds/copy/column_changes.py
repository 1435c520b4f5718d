"""How the columns of a copy have changed since the last load: the alert about that, and the emptying of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.notices import short_list
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Identifier, Query
from consistencia_assets.warehouse.sql import fragment, join_with, sql, sql_file


@dataclass(frozen=True)
class ColumnChanges:
    """Each list names columns as the copy does."""

    added: list[str] = field(default_factory=list)
    # The source no longer has these. They keep their values in the rows that are not written again.
    dropped: list[str] = field(default_factory=list)
    # Each entry has a column's name and its types in the source, as in "total (integer to numeric)".
    retyped: list[str] = field(default_factory=list)
    # The user no longer wants these copied, so the load sets them to NULL in every row.
    unwanted: list[str] = field(default_factory=list)

    @property
    def notices(self) -> list[Notice]:
        """One notice, a message that is alerted once, for all the changes. The list is empty if nothing has changed."""
        names_by_sentence = {
            "Added to the copy, and filled: {}.": self.added,
            "Dropped by the source, and NULL in each row that is written from now on: {}.": self.dropped,
            "With another type: {}.": self.retyped,
            "No longer copied, and emptied: {}.": self.unwanted,
        }
        details = tuple(sentence.format(short_list(names)) for sentence, names in names_by_sentence.items() if names)
        if not details:
            return []
        step = "see whether the models that read the copy need the same change"
        return [Notice(headline="its columns have changed", details=details, step=step)]


def empty_columns(systems: Systems, copy: Copy, names: Sequence[str]) -> list[Query]:
    """The statements that remove the values of these columns, which may be personal data.

    The rows that are marked as deleted lose the values too, and so do the feed's findings in the report.
    """
    if not names:
        return []
    assignments = join_with(", ", (fragment("{{ column }} = NULL", column=Identifier(name)) for name in names))
    update = sql("UPDATE {{ target }} SET {{ assignments }} WHERE TRUE", target=copy.target, assignments=assignments)
    return [update, *forget_reported_values(systems, copy.name)]


def forget_reported_values(systems: Systems, feed: str) -> list[Query]:
    """The statement that removes the values from the feed's findings in the report, if the report has that table."""
    # `is_adopted` is false until a first run has created the table.
    if not systems.report_dataset.is_adopted(COMPARISON_DIFFERENCES):
        return []
    differences = systems.report_dataset.table(COMPARISON_DIFFERENCES)
    return [sql_file("feeds/copy/forget_reported_values.sql", differences=differences, feed=feed)]
