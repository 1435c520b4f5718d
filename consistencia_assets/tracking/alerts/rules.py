"""The rules for what runs find: gaps, and records or groups that cannot be compared.

Each rule compares the present with the layer's AlertMemory, yields a `Change` for whatever is news, and updates the
memory. News is what no earlier alert has reported.

The rules for gaps read these counts of a layer, which gaps/by_group.sql makes. A count whose name ends in `alguna_vez`
("ever") includes closed gaps, so that a repair cannot hide a new loss.

| count | is the number of |
|---|---|
| `abiertos`, `aceptados` | open gaps, and those of them that are acknowledged |
| `sin_explicar` | open, unacknowledged gaps that no write in progress explains |
| `en_masa` | the same gaps if there are at least ALERT_MIN of them, and otherwise 0 |
| `persistentes`, `persistentes_alguna_vez` | open, unacknowledged persistent gaps, and gaps that ever were persistent |
| `agotados`, `agotados_alguna_vez` | open gaps that are out of attempts at repair, and gaps that ever were |
| `danados`, `danados_alguna_vez` | acknowledged gaps that now differ in a further column, and times that it happened |
| `ya_no_aceptados` | persistent gaps that were acknowledged and no longer are |
| `vencidos` | unacknowledged gaps that expired, and so were closed without a repair |

`ultima_caducidad` ("last lapse") is no count. It is the last time at which the acknowledgement of a persistent gap ran
out, in seconds since 1970.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from consistencia_assets.core.foreign import SEE_STATUS, error_code, safe_error
from consistencia_assets.core.text import count_of, defuse_markup
from consistencia_assets.tracking.alerts.memory import AlertMemory, Reminders
from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.english_views import GAPS_VIEW
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import RunRecord, total
from consistencia_assets.warehouse.interface import Row

_MOST_GROUPS_NAMED = 5
# What someone on call does about an RFC that could not be compared, by its `estado`: it is too large for a run
# (`demasiado_grande`), or Syntage does not know it (`no_encontrado`). The third state, `error`, calls for another run.
_STEP_BY_STATE = {
    "demasiado_grande": "raise max_requests in consistencia.yaml, or check the client once with"
    " consistencia run items --rfc RFC",
    "no_encontrado": "look the client up at Syntage. For one who has left: consistencia ack --rfc RFC --reason REASON",
}
# The counts that `AlertMemory.gap_counts` keeps, so that the rules can see by how much each has risen since.
_REMEMBERED_COUNTS = (
    "persistentes_alguna_vez",
    "ya_no_aceptados",
    "ultima_caducidad",
    "agotados_alguna_vez",
    "danados_alguna_vez",
    "vencidos",
    "aceptados",
)


@dataclass(frozen=True)
class LayerGaps:
    """A layer's gaps as they are now."""

    # The layer's counts, which are its row of `GapCounts.by_layer`.
    counts: Row
    # A row of counts for each group (`rfc`) that has open gaps, from `GapCounts.open_by_group`.
    by_group: Sequence[Row] = ()
    # The open gaps that could make up a mass loss, from new_gaps.sql. A row has the number of `gaps` of one group
    # (`rfc`) that the run `run_id` saw, and `is_alerted` if they were reported. None if too few are open for a mass
    # loss.
    new: Sequence[Row] | None = None

    def of_each_group(self, count: str) -> dict[str, int]:
        """That count for each group that has open gaps."""
        return {row["rfc"]: row[count] for row in self.by_group}


def findings(layer: Layer, record: RunRecord, memory: AlertMemory, alert_min: int) -> Iterator[Change]:
    """The news in one run that did not fail, apart from its gaps: its notices, and what it could not compare.

    A notice is a message that the run stored to be alerted once, as when a feed's source has gained a column.
    """
    details = record.details
    # A current run that finds no cause clears the earlier one. A backfill sees too little to do that.
    if record.actual or details.cause_of_gaps:
        memory.cause_of_gaps = details.cause_of_gaps
    for notice in details.notices:
        headline, lines = f"{layer.name}: {defuse_markup(notice.headline)}", list(map(defuse_markup, notice.details))
        yield Change(Subject(layer.name, layer), headline, notice.type, lines, notice.step)
    if details.newly_quarantined:
        yield _quarantined(layer, details.newly_quarantined)
    # Only the invoice layers have this noun ("RFC"), and only they compare some groups and fail on others. What a
    # declared comparison or a feed leaves uncompared is rows without a key, and keys that are still changing.
    if layer.public_group_noun:
        yield from _groups_not_compared(layer, record, memory)
    elif record.actual:
        yield from _rows_without_a_key(layer, details.rows_without_a_key, memory, alert_min)
        yield from _mostly_pending(layer, record, memory)


def _quarantined(layer: Layer, rows: Sequence[Row]) -> Change:
    """Reports newly quarantined records, with a line for each of the commonest reasons.

    Each of `rows` counts the `records` that have one error, and that are from one side (`source`) or one mail `sender`.
    """
    by_reason: Counter[str] = Counter()
    for row in rows:
        # Whoever sends a mail chooses its address, so the alert names it only if it has the shape of an address.
        # `error_code` returns an empty text for anything that does not match the pattern.
        sender = error_code(row.get("sender"), r"[\w.+'=-]{1,64}@[\w.-]{1,190}")
        place = f"from {sender}" if sender else f"in the {row['source']}"
        by_reason[defuse_markup(f"{place} with {safe_error(row)}")] += row["records"]
    kinds = [f"{records:,} {reason}" for reason, records in by_reason.most_common(20)]
    headline = f"{layer.name}: {count_of(total(rows, 'records'), 'record')} newly quarantined"
    step = "find them in the report's table invoices_consistency_quarantine, and correct whatever writes them"
    if layer.writes_its_copy:  # A feed quarantines only the files that it gets by mail.
        step = "ask the sender for a corrected file. The command consistencia status lists the files"
    return Change(Subject(layer.name, layer), headline, "failure", kinds, step)


def _rows_without_a_key(layer: Layer, rows: int, memory: AlertMemory, alert_min: int) -> Iterator[Change]:
    """Reports that a comparison has `rows` rows without a key, or that it no longer has any.

    The first such rows are reported at once, since they cannot be followed as gaps. It then takes ALERT_MIN more.
    """
    reported, subject = memory.rows_without_a_key, Subject(layer.name, layer)
    # When some rows get a key, the next rise is measured from the lower number.
    memory.rows_without_a_key = min(reported, rows)
    if rows and (not reported or rows - reported >= alert_min):
        memory.rows_without_a_key = rows
        headline = f"{layer.name}: {count_of(rows, 'row')} with no key could not be compared"
        step = "give them a key, or leave them out with `where` in consistencia.yaml"
        yield Change(subject, headline, "failure" if rows >= alert_min else "warning", step=step)
    elif reported and not rows:
        yield Change(subject, f"{layer.name}: every row has a key again", "success")


def _mostly_pending(layer: Layer, record: RunRecord, memory: AlertMemory) -> Iterator[Change]:
    """Reports that most of a comparison's keys were changing too fast to be judged, or that they no longer are."""
    was_alerted, subject = memory.mostly_pending, Subject(layer.name, layer)
    # This is the only way in which a comparison's run can be incomplete.
    memory.mostly_pending = not record.completo
    if memory.mostly_pending and not was_alerted:
        details = ["They do not match, and their rows changed within `settle`. A later run judges them."]
        yield Change(subject, f"{layer.name}: most keys could not be judged", "warning", details, needs_a_run=True)
    elif was_alerted and not memory.mostly_pending:
        yield Change(subject, f"{layer.name}: its keys can be judged again", "success")


def _groups_not_compared(layer: Layer, record: RunRecord, memory: AlertMemory) -> Iterator[Change]:
    """Reports the groups (RFCs) that the run could not compare and that are news, or that all can be compared again.

    A group that is acknowledged, or has been reported already, is never news. Any other is news in three cases:

    * The previous current run could compare it (`was_compared`).
    * The layer wants it reported although it may never have been compared (`is_news`), as when it is too large.
    * It made this run incomplete.
    """
    rows, reported, subject = record.details.not_compared, memory.rfcs_not_compared, Subject(layer.name, layer)
    acknowledged = {row["rfc"] for row in rows if row.get("is_acknowledged")}
    rows = [row for row in rows if row["rfc"] not in acknowledged]
    to_report = {row["rfc"] for row in rows if row.get("is_news")}
    if not record.completo:
        # The groups that had an error made the run incomplete. If none had one, they all did.
        with_errors = {row["rfc"] for row in rows if row["estado"] == "error"}
        to_report |= with_errors or {row["rfc"] for row in rows}
    new = [row for row in rows if row["rfc"] not in reported and (row["was_compared"] or row["rfc"] in to_report)]
    # Only a run that tried every group shows which of the reported ones can be compared again.
    covers_all = record.actual and layer.covers_all_keys
    still_reported = reported & {row["rfc"] for row in rows} if covers_all else reported
    if new:
        causes = [
            defuse_markup(f"{row['rfc']}: {safe_error(row) or row['estado']}") for row in new[:_MOST_GROUPS_NAMED]
        ]
        headline = f"{layer.name}: {count_of(len(new), f'more {layer.public_group_noun}')} could not be compared"
        # Another run helps only where a request failed. Syntage will go on not knowing a client who has left.
        states = {row["estado"] for row in new}
        steps = [step for state, step in _STEP_BY_STATE.items() if state in states]
        causes += [SEE_STATUS] if "error" in states else []
        yield Change(subject, headline, "failure", causes, "; ".join(steps) or None, needs_a_run="error" in states)
    # A recovery needs a reported group that can be compared again. One that was only acknowledged does not count.
    elif reported - acknowledged and not rows and covers_all:
        but = f", except {len(acknowledged):,} acknowledged" if acknowledged else ""
        yield Change(subject, f"{layer.name}: every {layer.public_group_noun} can be compared again{but}", "success")
    memory.rfcs_not_compared = still_reported | {row["rfc"] for row in new}


def gaps(layer: Layer, now: LayerGaps, memory: AlertMemory, alert_min: int, reminders: Reminders) -> Iterator[Change]:
    """The news in a layer's gaps: those that are urgent, a reminder of them, those that expired, and their end.

    Each alert about open gaps adds the name of their count to `memory.awaited`. The end is reported once all the counts
    that are named there are zero.
    """
    counts, subject = now.counts, Subject(layer.name, layer)
    risen = {name: counts[name] - memory.gap_counts.get(name, 0) for name in _REMEMBERED_COUNTS}
    memory.gap_counts = {name: counts[name] for name in _REMEMBERED_COUNTS if counts[name]}
    urgent = [
        *_new_damage(layer, counts, risen, memory),
        *_mass_loss(layer, now, memory, alert_min),
        *_lasting(layer, now, risen, memory),
    ]
    is_urgent = bool(counts["persistentes"] or counts["en_masa"])
    if is_urgent and not urgent and reminders.is_due("gaps", memory):
        memory.awaited.add("persistentes" if counts["persistentes"] else "sin_explicar")
        # "sin_explicar" in `awaited` together with None here means a mass loss that format 1 or 2 reported. This
        # reminder must not look like one, so None becomes an empty set.
        memory.reported_runs = memory.reported_runs or set()
        what = f"{count_of(counts['abiertos'] - counts['aceptados'], 'gap')} still open"
        by_group = {row["rfc"]: row["abiertos"] - row["aceptados"] for row in now.by_group}
        urgent.append(_about_gaps(layer, what, by_group, memory))
    reminders.note("gaps", memory, is_urgent=is_urgent, is_alerted_now=bool(urgent))
    yield from urgent
    if risen["vencidos"] > 0:
        what = f"{layer.name}: {count_of(risen['vencidos'], 'gap')} {layer.gaps_expire_as}"
        yield Change(subject, what, "warning", step=f"review them in the report's view {GAPS_VIEW.name}")
    if memory.awaited and not any(counts[name] for name in memory.awaited):
        memory.awaited, memory.reported_runs = set(), None
        # If more gaps are acknowledged than before, that may be why the counts are zero, so no end is reported.
        if risen["aceptados"] <= 0:
            yield _ended(subject, counts, were_all_repaired=risen["vencidos"] <= 0)


def _new_damage(layer: Layer, counts: Row, risen: Row, memory: AlertMemory) -> Iterator[Change]:
    """Reports acknowledged gaps that now differ in a further column. `risen` is how much each count has risen.

    This is reported however few the gaps are, because whoever acknowledged them has stopped watching them.
    """
    # The rise may include gaps that have closed since, so no more are reported than have the damage now.
    if (damaged := min(risen["danados_alguna_vez"], counts["danados"])) > 0:
        memory.awaited.add("danados")
        yield _about_gaps(layer, f"a further column differs in {count_of(damaged, 'acknowledged gap')}", {}, memory)


def _mass_loss(layer: Layer, now: LayerGaps, memory: AlertMemory, alert_min: int) -> Iterator[Change]:
    """Reports a mass loss: at least ALERT_MIN open gaps that no alert has reported, however many runs opened them."""
    if now.new is None:
        return
    unreported: Counter[str] = Counter()
    for row in now.new:
        if not row["is_alerted"]:
            unreported[row["rfc"]] += row["gaps"]
    if unreported.total() >= alert_min:
        memory.awaited.add("sin_explicar")
        # From now on, every gap that one of these runs saw counts as reported.
        memory.reported_runs = {row["run_id"] for row in now.new}
        # The total comes from an earlier query, and another machine may have published since then.
        in_all = max(now.counts["abiertos"] - now.counts["aceptados"], unreported.total())
        yield _about_gaps(layer, f"{count_of(unreported.total(), 'new gap')}, {in_all:,} open", unreported, memory)
    elif memory.lacks_reported_runs:
        # Format 1 or 2 reported this mass loss, and did not store which runs saw it. new_gaps.sql has worked that out,
        # and it is stored now, so that only later gaps count as new.
        memory.reported_runs = {row["run_id"] for row in now.new if row["is_alerted"]}


def _lasting(layer: Layer, now: LayerGaps, risen: Row, memory: AlertMemory) -> Iterator[Change]:
    """Reports the gaps that have become persistent, and those that have used up their attempts at repair.

    `risen` is how much each remembered count has risen. A rise may include gaps that have closed since, so each is
    capped by the number of such gaps that are open now.
    """
    counts = now.counts
    # A persistent gap whose acknowledgement has ended is news again. If one ended as another was renewed, their count
    # stays the same, and only the time of the last lapse shows it.
    lapsed = max(risen["ya_no_aceptados"], int(risen["ultima_caducidad"] > 0))
    if (persistent := min(max(risen["persistentes_alguna_vez"], lapsed), counts["persistentes"])) > 0:
        memory.awaited.add("persistentes")
        what = f"{count_of(persistent, 'more persistent gap')}, {counts['persistentes']:,} in all"
        yield _about_gaps(layer, what, now.of_each_group("persistentes"), memory)
    if (used_up := min(risen["agotados_alguna_vez"], counts["agotados"])) > 0:
        what = f"{count_of(used_up, 'gap')} used up all attempts at repair"
        yield _about_gaps(layer, what, now.of_each_group("agotados"), memory)


def _ended(subject: Subject, counts: Row, *, were_all_repaired: bool) -> Change:
    """Reports that none of the gaps that were reported is open any more."""
    details = [] if counts["abiertos"] > counts["aceptados"] else ["No gap needs attention."]
    reported = f"{subject.name}: the gaps that were reported"
    if were_all_repaired:
        return Change(subject, f"{reported} are closed", "success", details)
    return Change(subject, f"{reported} are no longer open, though not all were repaired", "warning", details)


def _about_gaps(layer: Layer, what: str, by_group: Mapping[str, int], memory: AlertMemory) -> Change:
    """An urgent change with the headline `what`, the groups that have the most such gaps, and their cause if known.

    Only an invoice layer's groups are named. Those of other layers are values from the user's data.
    """
    worst = sorted((group for group in by_group if by_group[group]), key=lambda group: (-by_group[group], group))
    named = ", ".join(f"{defuse_markup(group[:40])} ({by_group[group]:,})" for group in worst[:_MOST_GROUPS_NAMED])
    details = [f"Worst {layer.public_group_noun}s: {named}"] if worst and layer.public_group_noun else []
    step = f"consistencia investigate --layer {layer.name}"
    if cause := memory.cause_of_gaps:
        details.append(defuse_markup(cause.text))
        step = f"{cause.remedy}, then consistencia verify" if cause.remedy else step
    elif reason := layer.no_repair_because:
        details.append(f"{reason[0].upper()}{reason[1:]}.")
    return Change(Subject(layer.name, layer), f"{layer.name}: {what}", "failure", details, step)
