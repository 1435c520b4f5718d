"""The rules for what runs find: gaps, and records or groups that cannot be compared.

Each rule compares the present with the layer's AlertMemory, gives the changes that are news, and updates the memory.
The counts of gaps have Spanish names, which gaps/by_group.sql explains.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from consistencia_assets.core.foreign import SEE_STATUS, error_code, safe_error
from consistencia_assets.core.text import count_of, defuse_markup
from consistencia_assets.tracking.alerts.memory import AlertMemory, Reminders
from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import RunRecord, total
from consistencia_assets.warehouse.interface import Row

# How many groups an alert names.
_WORST = 5
# What someone on call does about an RFC that could not be compared, by its `estado`.
_STEPS = {
    "demasiado_grande": "raise max_requests in consistencia.yaml, or check the client once with"
    " consistencia run items --rfc RFC",
    "no_encontrado": "look the client up at Syntage. For one who has left: consistencia ack --rfc RFC --reason REASON",
}
# The counts of gaps in which a rise is news, or changes what is news.
_WATCHED = (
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

    # Its row of `GapCounts.by_layer`.
    counts: Row
    # Its rows of `GapCounts.open_by_group`.
    by_group: Sequence[Row] = ()
    # The rows of new_gaps.sql, or None if too few gaps are open for a mass loss.
    new: Sequence[Row] | None = None

    def of_each_group(self, count: str) -> dict[str, int]:
        """That count for each group that has open gaps."""
        return {row["rfc"]: row[count] for row in self.by_group}


def findings(layer: Layer, record: RunRecord, memory: AlertMemory, alert_min: int) -> Iterator[Change]:
    """The news in one run that did not fail, apart from its gaps: its notices, and what it could not compare."""
    details = record.details
    if record.actual or details.cause_of_gaps:
        memory.cause_of_gaps = details.cause_of_gaps
    for notice in details.notices:
        headline, lines = f"{layer.name}: {defuse_markup(notice.headline)}", list(map(defuse_markup, notice.details))
        yield Change(Subject(layer.name, layer), headline, notice.type, lines, notice.step)
    if details.newly_quarantined:
        yield _quarantined(layer, details.newly_quarantined)
    if layer.public_group_noun:
        yield from _groups_not_compared(layer, record, memory)
    elif record.actual:
        yield from _rows_without_a_key(layer, details.rows_without_a_key, memory, alert_min)
        yield from _mostly_pending(layer, record, memory)


def _quarantined(layer: Layer, rows: Sequence[Row]) -> Change:
    """Reports the rows of `Details.newly_quarantined`, with a line for each of the commonest reasons."""
    by_reason: Counter[str] = Counter()
    for row in rows:
        # Whoever sends a mail chooses its address, so it is named only if it has the shape of one.
        sender = error_code(row.get("sender"), r"[\w.+'=-]{1,64}@[\w.-]{1,190}")
        place = f"from {sender}" if sender else f"in the {row['source']}"
        by_reason[defuse_markup(f"{place} with {safe_error(row)}")] += row["records"]
    kinds = [f"{records:,} {reason}" for reason, records in by_reason.most_common(20)]
    headline = f"{layer.name}: {count_of(total(rows, 'records'), 'record')} newly quarantined"
    step = "find them in the report's table invoices_consistency_quarantine, and correct whatever writes them"
    if layer.writes_its_copy:
        step = "ask the sender for a corrected file. The command consistencia status lists the files"
    return Change(Subject(layer.name, layer), headline, "failure", kinds, step)


def _rows_without_a_key(layer: Layer, rows: int, memory: AlertMemory, alert_min: int) -> Iterator[Change]:
    """Reports that a comparison has `rows` rows without a key, or that it no longer has any.

    The first such rows are reported at once, since they cannot be followed as gaps. It then takes ALERT_MIN more.
    """
    reported, subject = memory.rows_without_a_key, Subject(layer.name, layer)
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

    A group is news if it has not been reported, and the previous run could compare it, or it made this run incomplete,
    or its row says `is_news`. An acknowledged group never is.
    """
    rows, known, subject = record.details.not_compared, memory.rfcs_not_compared, Subject(layer.name, layer)
    acknowledged = {row["rfc"] for row in rows if row.get("is_acknowledged")}
    rows = [row for row in rows if row["rfc"] not in acknowledged]
    blamed = {row["rfc"] for row in rows if row.get("is_news")}
    if not record.completo:
        # The groups that had an error made the run incomplete. If none had one, they all did.
        with_errors = {row["rfc"] for row in rows if row["estado"] == "error"}
        blamed |= with_errors or {row["rfc"] for row in rows}
    new = [row for row in rows if row["rfc"] not in known and (row["was_compared"] or row["rfc"] in blamed)]
    # Only a run that tried every group shows which of the reported ones can be compared again.
    covers_all = record.actual and layer.covers_all_keys
    still = known & {row["rfc"] for row in rows} if covers_all else known
    if new:
        causes = [defuse_markup(f"{row['rfc']}: {safe_error(row) or row['estado']}") for row in new[:_WORST]]
        headline = f"{layer.name}: {count_of(len(new), f'more {layer.public_group_noun}')} could not be compared"
        # Another run helps only where a request failed. Syntage will go on not knowing a client who has left.
        states = {row["estado"] for row in new}
        steps = [step for state, step in _STEPS.items() if state in states]
        causes += [SEE_STATUS] if "error" in states else []
        yield Change(subject, headline, "failure", causes, "; ".join(steps) or None, needs_a_run="error" in states)
    elif known - acknowledged and not rows and covers_all:  # An acknowledgement is no recovery.
        but = f", except {len(acknowledged):,} acknowledged" if acknowledged else ""
        yield Change(subject, f"{layer.name}: every {layer.public_group_noun} can be compared again{but}", "success")
    memory.rfcs_not_compared = still | {row["rfc"] for row in new}


def gaps(layer: Layer, now: LayerGaps, memory: AlertMemory, alert_min: int, reminders: Reminders) -> Iterator[Change]:
    """The news in a layer's gaps: those that are urgent, a reminder of them, those that expired, and their end."""
    counts, subject = now.counts, Subject(layer.name, layer)
    risen = {name: counts[name] - memory.gap_counts.get(name, 0) for name in _WATCHED}
    memory.gap_counts = {name: counts[name] for name in _WATCHED if counts[name]}
    urgent = [
        *_new_damage(layer, counts, risen, memory),
        *_mass_loss(layer, now, memory, alert_min),
        *_lasting(layer, now, risen, memory),
    ]
    is_urgent = bool(counts["persistentes"] or counts["en_masa"])
    if is_urgent and not urgent and reminders.is_due("gaps", memory):
        memory.awaited.add("persistentes" if counts["persistentes"] else "sin_explicar")
        memory.reported_runs = memory.reported_runs or set()
        what = f"{count_of(counts['abiertos'] - counts['aceptados'], 'gap')} still open"
        by_group = {row["rfc"]: row["abiertos"] - row["aceptados"] for row in now.by_group}
        urgent.append(_about_gaps(layer, what, by_group, memory))
    reminders.note("gaps", memory, is_urgent=is_urgent, is_alerted_now=bool(urgent))
    yield from urgent
    if risen["vencidos"] > 0:
        what = f"{layer.name}: {count_of(risen['vencidos'], 'gap')} {layer.gaps_expire_as} (vencido)"
        yield Change(subject, what, "warning", step="review them in the report's view faltantes_historial")
    if memory.awaited and not any(counts[name] for name in memory.awaited):
        memory.awaited, memory.reported_runs = set(), None
        if risen["aceptados"] <= 0:  # An acknowledgement is no repair.
            yield _ended(subject, counts, were_all_repaired=risen["vencidos"] <= 0)


def _new_damage(layer: Layer, counts: Row, risen: Row, memory: AlertMemory) -> Iterator[Change]:
    """Reports acknowledged gaps that now differ in a further column. `risen` is how much each watched count has risen.

    This is reported however few the gaps are, because whoever acknowledged them has stopped watching them.
    """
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
        memory.reported_runs = {row["run_id"] for row in now.new}
        # The total comes from an earlier query, and another machine may have published since then.
        in_all = max(now.counts["abiertos"] - now.counts["aceptados"], unreported.total())
        yield _about_gaps(layer, f"{count_of(unreported.total(), 'new gap')}, {in_all:,} open", unreported, memory)
    elif memory.lacks_reported_runs:
        memory.reported_runs = {row["run_id"] for row in now.new if row["is_alerted"]}


def _lasting(layer: Layer, now: LayerGaps, risen: Row, memory: AlertMemory) -> Iterator[Change]:
    """Reports the gaps that have become persistent, and those that have used up their attempts at repair."""
    counts = now.counts
    # A persistent gap whose acknowledgement has ended is news again. If one ended as another was renewed, their count
    # stays the same, and only the time of the last lapse shows it.
    lapsed = max(risen["ya_no_aceptados"], int(risen["ultima_caducidad"] > 0))
    if (persistent := min(max(risen["persistentes_alguna_vez"], lapsed), counts["persistentes"])) > 0:
        memory.awaited.add("persistentes")
        what = f"{count_of(persistent, 'more persistent gap')}, {counts['persistentes']:,} in all"
        yield _about_gaps(layer, what, now.of_each_group("persistentes"), memory)
    if (used_up := min(risen["agotados_alguna_vez"], counts["agotados"])) > 0:
        what = f"{count_of(used_up, 'gap')} used up all attempts at repair (agotado)"
        yield _about_gaps(layer, what, now.of_each_group("agotados"), memory)


def _ended(subject: Subject, counts: Row, *, were_all_repaired: bool) -> Change:
    """Reports that none of the gaps that were reported is open any more."""
    details = [] if counts["abiertos"] > counts["aceptados"] else ["No gap needs attention."]
    reported = f"{subject.name}: the gaps that were reported"
    if were_all_repaired:
        return Change(subject, f"{reported} are closed", "success", details)
    return Change(subject, f"{reported} are no longer open, though not all were repaired", "warning", details)


def _about_gaps(layer: Layer, what: str, by_group: Mapping[str, int], memory: AlertMemory) -> Change:
    """An urgent change with the headline `what`, the groups that have the most such gaps, and their cause if known."""
    worst = sorted((group for group in by_group if by_group[group]), key=lambda group: (-by_group[group], group))
    named = ", ".join(f"{defuse_markup(group[:40])} ({by_group[group]:,})" for group in worst[:_WORST])
    details = [f"Worst {layer.public_group_noun}s: {named}"] if worst and layer.public_group_noun else []
    step = f"consistencia investigate --layer {layer.name}"
    if cause := memory.cause_of_gaps:
        details.append(defuse_markup(cause.text))
        step = f"{cause.remedy}, then consistencia verify" if cause.remedy else step
    elif reason := layer.no_repair_because:
        details.append(f"{reason[0].upper()}{reason[1:]}.")
    return Change(Subject(layer.name, layer), f"{layer.name}: {what}", "failure", details, step)
