"""The thresholds of the two guards against a mass deletion, which serve feeds with a key and without one.

A source that is being restored or reloaded, or a wrong `where`, looks just like a source that has deleted many rows. So
the loss of over half of a copy stops the feed, and the loss of over a tenth waits until a second proof agrees.
"""

from consistencia_assets.core.errors import Refused
from consistencia_assets.feeds.copy.declaration import Copy

# The guards apply from this many rows on. A smaller table may well lose most of its rows in normal use.
GUARDED_FROM_ROWS = 100


def refuse_loss_of_most_rows(copy: Copy, lost: int, size: int, *, is_source_empty: bool) -> None:
    """Stops the feed if the source has lost over half of a copy that had `size` rows, unless the user accepts that.

    `lost` is the number of the copy's rows that the source lacks. A small copy is guarded only against a source that is
    completely empty.
    """
    is_guarded = size >= GUARDED_FROM_ROWS or (size > 0 and is_source_empty)
    if is_guarded and lost > size / 2 and not copy.accepts_deletions:
        if lost > size and not is_source_empty:
            # `size` is then an earlier size of the copy, which has grown since.
            state = f"lacks {lost:,} rows, which is more than all"
        else:
            state = "is empty, or lacks all" if lost >= size else f"lacks {lost:,} of"
        of_copy = f"that {copy.target} had earlier" if lost > size else f"of {copy.target}"
        raise Refused(
            f"{copy.source.label} {state} the {size:,} rows {of_copy}. None was deleted from the copy."
            f" If they are truly gone: consistencia run {copy.name} --accept-deletions",
            remedy="see whether the rows are truly gone. If not, restore the source",
        )


def is_large_loss(lost: int, size: int) -> bool:
    """Whether the loss of that many rows from a copy of `size` rows must wait for a second proof."""
    return lost >= GUARDED_FROM_ROWS and 0 < size < lost * 10


def are_rows_coming_back(lacking_before: int, lacking_now: int) -> bool:
    """Whether over one in a hundred of the rows that the source lacked are back. If so, it is still being reloaded."""
    return (lacking_before - lacking_now) * 100 > lacking_before
