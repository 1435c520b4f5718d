"""Which changes are worth a message. Pure: what happened and what was said before go in, a message comes out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from pydantic import BaseModel

from consistencia_assets.compare.layer import Layer
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.text import inert
from consistencia_assets.runs.record import RunRecord, total

_WORST = 5
_REPAIRS = ("reprocess", "reindex")


@dataclass(frozen=True)
class FinishedRun:
    url: str
    # Its rows of the ledger of runs, one for each layer.
    records: Sequence[RunRecord] = ()
    # The cause, for each layer or job that failed.
    failures: Mapping[str, str] = field(default_factory=dict)
    # The layers and jobs that this run shows to be working again. A backfill or a plan shows nothing.
    proves: Sequence[str] = ()
    # If the gaps were counted after it: a row per layer, and a row per layer and group.
    gaps: Sequence[Row] = ()
    gaps_by_group: Sequence[Row] = ()


class Said(BaseModel):
    """What the messages so far have told."""

    failures: dict[str, str] = {}
    rfcs_not_compared: dict[str, set[str]] = {}
    gap_counts: dict[str, dict[str, int]] = {}
    # For each layer with an alert standing, the counts that must reach zero for it to end.
    awaited: dict[str, set[str]] = {}
    stale: set[str] = set()


@dataclass(frozen=True)
class Change:
    headline: str
    details: list[str] = field(default_factory=list)
    command: str | None = None


@dataclass(frozen=True)
class Message:
    title: str
    body: str


def message_for_run(run: FinishedRun, said: Said, layers: Mapping[str, Layer], alert_min: int) -> Message | None:
    """Updates `said`."""
    changes = [
        *_failures(run, said),
        *_findings(run, said, layers, alert_min),
        *_gaps(run, said, layers),
        *_recoveries(run, said),
    ]
    return _message(changes, run.url)


def message_for_staleness(stale: Sequence[Layer], said: Said, url: str) -> Message | None:
    """Updates `said`. The run that ends a layer's staleness says so."""
    changes = [
        Change(f"{layer.name} is stale: no complete run for {hours} hours", command=f"consistencia run {layer.name}")
        for layer in stale
        if layer.schedule and layer.name not in said.stale
        for hours in [round(layer.schedule.stale_after / timedelta(hours=1))]
    ]
    said.stale |= {layer.name for layer in stale}
    return _message(changes, url)


def _failures(run: FinishedRun, said: Said) -> Iterator[Change]:
    for subject, failure in run.failures.items():
        # The same cause, whatever its counts, times and request ids.
        cause = re.sub(r"\(request id .*?\)|\S*\d\S*", "", failure)
        if said.failures.get(subject) != cause:
            said.failures[subject] = cause
            yield Change(f"{subject} failed", [inert(failure)], "consistencia doctor")


def _findings(run: FinishedRun, said: Said, layers: Mapping[str, Layer], alert_min: int) -> Iterator[Change]:
    for record in (record for record in run.records if not record.failed):
        layer, details = record.layer, record.details
        if (opened := total(details.new_gaps, "nuevos")) >= alert_min:
            said.awaited.setdefault(layer, set()).add("sin_explicar")
            yield _about_gaps(layers[layer], f"{opened:,} new gap(s) at once", details.new_gaps, "nuevos")
        if rows := details.newly_quarantined:
            kinds = [f"{row['records']:,} in the {row['source']} with {row['error']}" for row in rows]
            where = "They are in the report's table invoices_consistency_quarantine."
            headline = f"{layer}: {total(rows, 'records'):,} record(s) newly quarantined"
            yield Change(headline, [*kinds, where], "consistencia status")
        yield from _comparability(record, said, layers[layer])


def _comparability(record: RunRecord, said: Said, of: Layer) -> Iterator[Change]:
    layer, rows = record.layer, record.details.not_compared
    known = said.rfcs_not_compared.get(layer, set())
    to_blame = [] if record.completo else [row for row in rows if row["estado"] == "error"] or rows
    blamed = {row["rfc"] for row in to_blame}
    new = [row for row in rows if row["rfc"] not in known and (row["was_compared"] or row["rfc"] in blamed)]
    covers_all = record.actual and of.covers_all_keys
    still = known & {row["rfc"] for row in rows} if covers_all else known
    if new:
        causes = [inert(f"{row['rfc']}: {row['error'] or row['estado']}") for row in new[:_WORST]]
        rerun = f"consistencia run {layer}" + ("" if of.covers_all_keys else " --rfc RFC")
        yield Change(f"{layer}: {len(new):,} more {of.groups_are}(s) could not be compared", causes, rerun)
    elif known and not rows and covers_all:
        yield Change(f"{layer}: every {of.groups_are} can be compared again")
    said.rfcs_not_compared[layer] = still | {row["rfc"] for row in new}


def _gaps(run: FinishedRun, said: Said, layers: Mapping[str, Layer]) -> Iterator[Change]:
    if run.gaps and not any(row["abiertos"] for row in run.gaps):
        # The incident is over, however it was repaired, so a repair that fails in the next one is news.
        said.failures = {subject: cause for subject, cause in said.failures.items() if subject not in _REPAIRS}
    for row in run.gaps:
        layer = row["layer"]
        counts = {name: value for name, value in row.items() if name != "layer"}
        before = said.gap_counts.get(layer, {})
        said.gap_counts[layer] = counts
        new = {name: count - before.get(name, 0) for name, count in counts.items()}
        worst = [group for group in run.gaps_by_group if group["layer"] == layer]

        if (persistent := min(max(new["persistentes_alguna_vez"], new["ya_no_aceptados"]), counts["persistentes"])) > 0:
            said.awaited.setdefault(layer, set()).add("persistentes")
            what = f"{persistent:,} more persistent gap(s), {counts['persistentes']:,} in all"
            yield _about_gaps(layers[layer], what, worst, "persistentes")
        if (used_up := min(new["agotados_alguna_vez"], counts["agotados"])) > 0:
            yield _about_gaps(layers[layer], f"{used_up:,} gap(s) used up their attempts (agotado)", worst, "agotados")
        if new["vencidos"] > 0:
            what = f"{layer}: {new['vencidos']:,} gap(s) {layers[layer].gaps_expire_as} (vencido)"
            yield Change(what, ["They are in the report's view faltantes_historial."], "consistencia status")
        if layer in said.awaited and not any(counts[name] for name in said.awaited[layer]):
            del said.awaited[layer]
            if new["aceptados"] > 0:  # They were acknowledged, which is no repair.
                continue
            ended = "are no longer open, though not all were repaired" if new["vencidos"] > 0 else "are closed"
            yield Change(f"{layer}: the gaps that were reported {ended}", [f"{counts['abiertos']:,} open now."])


def _recoveries(run: FinishedRun, said: Said) -> Iterator[Change]:
    for subject in run.proves:
        if said.failures.pop(subject, None) is not None or subject in said.stale:
            said.stale.discard(subject)
            yield Change(f"{subject} runs again")


def _about_gaps(layer: Layer, what: str, groups: Sequence[Row], count: str) -> Change:
    worst = sorted((row for row in groups if row[count]), key=lambda row: -row[count])[:_WORST]
    named = ", ".join(f"{inert(row['rfc'][:40])} ({row[count]:,})" for row in worst)
    details = [f"Worst {layer.groups_are}s: {named}"] if worst and layer.groups_are else []
    if reason := layer.no_repair_because:
        details.append(f"{reason[0].upper()}{reason[1:]}.")
    return Change(f"{layer.name}: {what}", details, f"consistencia investigate --layer {layer.name}")


def _message(changes: Sequence[Change], url: str) -> Message | None:
    if not changes:
        return None
    lines = [line for change in changes for line in (f"{change.headline}.", *change.details, "")]
    command = next((change.command for change in changes if change.command), "consistencia status")
    more = f" (and {len(changes) - 1} more)" if len(changes) > 1 else ""
    return Message(f"consistencia: {changes[0].headline}{more}", "\n".join([*lines, url, f"Next: {command}"]))
