"""The rules for what runs find: gaps, and records that cannot be compared. Each updates what was said before."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from consistencia_assets.core.foreign import SEE_STATUS, error_code, safe_error
from consistencia_assets.core.text import count_of, defuse_markup
from consistencia_assets.tracking.alerts.messages import Change
from consistencia_assets.tracking.alerts.said import Reminders, Said
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.record import RunRecord, total
from consistencia_assets.warehouse.interface import Row

_WORST = 5
# What someone on call does about an RFC that could not be compared, by its `estado`.
_STEPS = {
    "demasiado_grande": "raise max_requests in consistencia.yaml, or check the client once with"
    " consistencia run items --rfc RFC",
    "no_encontrado": "look the client up at Syntage. For one who has left: consistencia ack --rfc RFC --reason REASON",
}
# A rise in one of these is news.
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
        return {row["rfc"]: row[count] for row in self.by_group}


def findings(layer: Layer, record: RunRecord, said: Said, alert_min: int) -> Iterator[Change]:
    details = record.details
    if record.actual or details.cause_of_gaps:
        said.cause_of_gaps = details.cause_of_gaps
    for notice in details.notices:
        headline, lines = f"{layer.name}: {defuse_markup(notice.headline)}", list(map(defuse_markup, notice.details))
        yield Change(Subject(layer.name, layer), headline, notice.type, lines, notice.step)
    if rows := details.newly_quarantined:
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
        yield Change(Subject(layer.name, layer), headline, "failure", kinds, step)
    if layer.groups_are:
        yield from _comparability(layer, record, said)
    elif record.actual:
        yield from _rows_without_a_key(layer, details.rows_without_a_key, said, alert_min)
        yield from _mostly_pending(layer, record, said)


def _rows_without_a_key(layer: Layer, rows: int, said: Said, alert_min: int) -> Iterator[Change]:
    """The first are told at once, since they cannot be followed as gaps. Later ones are told from ALERT_MIN more."""
    told, subject = said.rows_without_a_key, Subject(layer.name, layer)
    said.rows_without_a_key = min(told, rows)
    if rows and (not told or rows - told >= alert_min):
        said.rows_without_a_key = rows
        headline = f"{layer.name}: {count_of(rows, 'row')} with no key could not be compared"
        step = "give them a key, or leave them out with `where` in consistencia.yaml"
        yield Change(subject, headline, "failure" if rows >= alert_min else "warning", step=step)
    elif told and not rows:
        yield Change(subject, f"{layer.name}: every row has a key again", "success")


def _mostly_pending(layer: Layer, record: RunRecord, said: Said) -> Iterator[Change]:
    """That is the one way in which a comparison's run can be incomplete."""
    was_told, said.mostly_pending, subject = said.mostly_pending, not record.completo, Subject(layer.name, layer)
    if said.mostly_pending and not was_told:
        details = ["They do not match, and their rows changed within `settle`. A later run judges them."]
        yield Change(subject, f"{layer.name}: most keys could not be judged", "warning", details, needs_a_run=True)
    elif was_told and not said.mostly_pending:
        yield Change(subject, f"{layer.name}: its keys can be judged again", "success")


def _comparability(layer: Layer, record: RunRecord, said: Said) -> Iterator[Change]:
    rows, known, subject = record.details.not_compared, said.rfcs_not_compared, Subject(layer.name, layer)
    acknowledged = {row["rfc"] for row in rows if row.get("is_acknowledged")}
    rows = [row for row in rows if row["rfc"] not in acknowledged]
    to_blame = [] if record.completo else [row for row in rows if row["estado"] == "error"] or rows
    blamed = {row["rfc"] for row in to_blame}
    blamed |= {row["rfc"] for row in rows if row.get("is_news")}
    new = [row for row in rows if row["rfc"] not in known and (row["was_compared"] or row["rfc"] in blamed)]
    covers_all = record.actual and layer.covers_all_keys
    still = known & {row["rfc"] for row in rows} if covers_all else known
    if new:
        causes = [defuse_markup(f"{row['rfc']}: {safe_error(row) or row['estado']}") for row in new[:_WORST]]
        headline = f"{layer.name}: {count_of(len(new), f'more {layer.groups_are}')} could not be compared"
        # Another run helps only where a request failed. Syntage will go on not knowing a client who has left.
        states = {row["estado"] for row in new}
        steps = [step for state, step in _STEPS.items() if state in states]
        causes += [SEE_STATUS] if "error" in states else []
        yield Change(subject, headline, "failure", causes, "; ".join(steps) or None, needs_a_run="error" in states)
    elif known - acknowledged and not rows and covers_all:  # An acknowledgement is no recovery.
        but = f", except {len(acknowledged):,} acknowledged" if acknowledged else ""
        yield Change(subject, f"{layer.name}: every {layer.groups_are} can be compared again{but}", "success")
    said.rfcs_not_compared = still | {row["rfc"] for row in new}


def gaps(layer: Layer, now: LayerGaps, said: Said, alert_min: int, reminders: Reminders) -> Iterator[Change]:
    counts, subject = now.counts, Subject(layer.name, layer)
    risen = {name: counts[name] - said.gap_counts.get(name, 0) for name in _WATCHED}
    said.gap_counts = {name: counts[name] for name in _WATCHED if counts[name]}
    urgent = [
        *_new_damage(layer, counts, risen, said),
        *_mass_loss(layer, now, said, alert_min),
        *_lasting(layer, now, risen, said),
    ]
    is_urgent = bool(counts["persistentes"] or counts["en_masa"])
    if is_urgent and not urgent and reminders.is_due("gaps", said):
        said.awaited.add("persistentes" if counts["persistentes"] else "sin_explicar")
        said.told_runs = said.told_runs or set()
        what = f"{count_of(counts['abiertos'] - counts['aceptados'], 'gap')} still open"
        by_group = {row["rfc"]: row["abiertos"] - row["aceptados"] for row in now.by_group}
        urgent.append(_about_gaps(layer, what, by_group, said))
    reminders.note("gaps", said, is_urgent=is_urgent, was_told=bool(urgent))
    yield from urgent
    if risen["vencidos"] > 0:
        what = f"{layer.name}: {count_of(risen['vencidos'], 'gap')} {layer.gaps_expire_as} (vencido)"
        yield Change(subject, what, "warning", step="review them in the report's view faltantes_historial")
    if said.awaited and not any(counts[name] for name in said.awaited):
        said.awaited, said.told_runs = set(), None
        if risen["aceptados"] <= 0:  # An acknowledgement is no repair.
            yield _ended(subject, counts, were_all_repaired=risen["vencidos"] <= 0)


def _new_damage(layer: Layer, counts: Row, risen: Row, said: Said) -> Iterator[Change]:
    """It is told at once, however few the gaps, because whoever acknowledged them has stopped looking at them."""
    if (damaged := min(risen["danados_alguna_vez"], counts["danados"])) > 0:
        said.awaited.add("danados")
        yield _about_gaps(layer, f"a further column differs in {count_of(damaged, 'acknowledged gap')}", {}, said)


def _mass_loss(layer: Layer, now: LayerGaps, said: Said, alert_min: int) -> Iterator[Change]:
    """ALERT_MIN is held against the open gaps that no alert has told of, however many runs opened them."""
    if now.new is None:
        return
    untold: Counter[str] = Counter()
    for row in now.new:
        if not row["is_told"]:
            untold[row["rfc"]] += row["gaps"]
    if untold.total() >= alert_min:
        said.awaited.add("sin_explicar")
        said.told_runs = {row["run_id"] for row in now.new}
        # Another home may have published between the two queries.
        in_all = max(now.counts["abiertos"] - now.counts["aceptados"], untold.total())
        yield _about_gaps(layer, f"{count_of(untold.total(), 'new gap')}, {in_all:,} open", untold, said)
    elif said.lacks_told_runs:
        said.told_runs = {row["run_id"] for row in now.new if row["is_told"]}


def _lasting(layer: Layer, now: LayerGaps, risen: Row, said: Said) -> Iterator[Change]:
    """The gaps that have become persistent, and those that have used up their attempts."""
    counts = now.counts
    # One acknowledgement may have lapsed as another was renewed.
    lapsed = max(risen["ya_no_aceptados"], int(risen["ultima_caducidad"] > 0))
    if (persistent := min(max(risen["persistentes_alguna_vez"], lapsed), counts["persistentes"])) > 0:
        said.awaited.add("persistentes")
        what = f"{count_of(persistent, 'more persistent gap')}, {counts['persistentes']:,} in all"
        yield _about_gaps(layer, what, now.of_each_group("persistentes"), said)
    if (used_up := min(risen["agotados_alguna_vez"], counts["agotados"])) > 0:
        what = f"{count_of(used_up, 'gap')} used up all attempts at repair (agotado)"
        yield _about_gaps(layer, what, now.of_each_group("agotados"), said)


def _ended(subject: Subject, counts: Row, *, were_all_repaired: bool) -> Change:
    details = [] if counts["abiertos"] > counts["aceptados"] else ["No gap needs attention."]
    reported = f"{subject.name}: the gaps that were reported"
    if were_all_repaired:
        return Change(subject, f"{reported} are closed", "success", details)
    return Change(subject, f"{reported} are no longer open, though not all were repaired", "warning", details)


def _about_gaps(layer: Layer, what: str, by_group: Mapping[str, int], said: Said) -> Change:
    worst = sorted((group for group in by_group if by_group[group]), key=lambda group: (-by_group[group], group))
    named = ", ".join(f"{defuse_markup(group[:40])} ({by_group[group]:,})" for group in worst[:_WORST])
    details = [f"Worst {layer.groups_are}s: {named}"] if worst and layer.groups_are else []
    step = f"consistencia investigate --layer {layer.name}"
    if cause := said.cause_of_gaps:
        details.append(defuse_markup(cause.text))
        step = f"{cause.remedy}, then consistencia verify" if cause.remedy else step
    elif reason := layer.no_repair_because:
        details.append(f"{reason[0].upper()}{reason[1:]}.")
    return Change(Subject(layer.name, layer), f"{layer.name}: {what}", "failure", details, step)
