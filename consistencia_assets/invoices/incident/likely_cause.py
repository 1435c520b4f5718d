"""Says what the times at which lost invoices were written suggest of the cause. See docs/how-to/runbook.md."""

import math
from datetime import timedelta

import pandas as pd

from consistencia_assets.core.text import count_of
from consistencia_assets.invoices.incident.wording import Wording

# One event explains the gaps if it explains this share of them. A few older gaps must not hide an outage.
_NEARLY_ALL = 0.9
_LONGEST_BATCH = timedelta(hours=1)
_LONGEST_OUTAGE = timedelta(days=7)
# Fewer gaps than this are no evidence of an outage, however their times are spread.
_FEWEST_IN_AN_OUTAGE = 20


def describe_writing(written: pd.Series, words: Wording, *, names_a_cause: bool) -> str:
    """A sentence on when these times are, or "" if there are none.

    `names_a_cause` is for a copy that the pipeline writes. For any other, the times say nothing of the cause.
    """
    times = written.dropna().sort_values().reset_index(drop=True)
    if times.empty:
        return ""
    if len(times) == 1:
        return f"{'It' if len(written) == 1 else 'One'} was written at {words.cell(times[0].to_pydatetime())}."
    burst = _burst(times)
    shown = times if burst is None else burst
    first, last = shown.iloc[0].to_pydatetime(), shown.iloc[-1].to_pydatetime()
    subject = "They were" if len(shown) == len(written) else f"{len(shown):,} of them were"
    start, end = words.cell(first), words.cell(last)
    sentence = f"{subject} written at {start}" if start == end else f"{subject} written from {start} to {end}"
    if not names_a_cause or burst is None:
        return f"{sentence}."
    if last - first <= _LONGEST_BATCH:
        return f"{sentence}, which looks like a lost batch."
    hours = count_of(round((last - first) / timedelta(hours=1)), "hour")
    return f"{sentence}, over {hours}, which looks like an outage."


def _burst(times: pd.Series) -> pd.Series | None:
    """The sorted times that belong to one batch or one outage, if nearly all do."""
    needed = math.ceil(_NEARLY_ALL * len(times))
    spans = times.shift(1 - needed) - times
    first = int(spans.idxmin())
    if spans[first] <= _LONGEST_BATCH:
        longest = _LONGEST_BATCH
    elif spans[first] <= _LONGEST_OUTAGE and len(times) >= _FEWEST_IN_AN_OUTAGE:
        longest = _LONGEST_OUTAGE
    else:
        return None
    # The shortest span with enough times is only the burst's core. The burst goes on either way until a pause that is
    # longer than any inside that core, and longer than a batch.
    pauses = times.diff()
    longest_pause = max(pauses[first + 1 : first + needed].max(), _LONGEST_BATCH)
    stretch = (pauses > longest_pause).cumsum()
    burst = times[stretch == stretch[first]]
    return burst if burst.iloc[-1] - burst.iloc[0] <= longest else times[first : first + needed]
