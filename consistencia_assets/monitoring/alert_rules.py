"""Which changes are worth a message. Pure: what happened and what was said before go in, a message comes out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.settings import STALE_AFTER
from consistencia_assets.core.text import inert
from consistencia_assets.layers.catalogue import layer_named

_WORST = 5
_REPAIRS = ("reprocess", "reindex")


@dataclass(frozen=True)
class Check:
    """A check's result. It `alerts` if it failed with severity ERROR."""

    layer: str
    name: str
    alerts: bool
    count: int = 0
    rows: Sequence[Row] = ()


@dataclass(frozen=True)
class FinishedRun:
    # The layers that it ran or, if none, its job.
    subjects: Sequence[str]
    url: str
    failure: str | None = None
    # The subjects that this run shows to be working again. A backfill or a plan shows nothing.
    proves: Sequence[str] = ()
    checks: Sequence[Check] = ()
    # If it counted the gaps: a row per layer, and the RFCs with most persistent ones.
    gaps: Sequence[Row] = ()
    worst_rfcs: Sequence[Row] = ()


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


def message_for_run(run: FinishedRun, said: Said) -> Message | None:
    """Updates `said`."""
    return _message([*_failures(run, said), *_checks(run, said), *_gaps(run, said), *_recoveries(run, said)], run.url)


def message_for_staleness(stale: set[str], said: Said, url: str) -> Message | None:
    """Updates `said`. The run that ends a layer's staleness says so."""
    hours = round(STALE_AFTER.total_seconds() / 3600)
    changes = [
        Change(f"{layer} is stale: no complete run for {hours} hours", command=f"consistencia run {layer}")
        for layer in sorted(stale - said.stale)
    ]
    said.stale |= stale
    return _message(changes, url)


def _failures(run: FinishedRun, said: Said) -> Iterator[Change]:
    if run.failure is None:
        return
    # The same cause, whatever its counts, times and request ids.
    cause = re.sub(r"\(request id .*?\)|\S*\d\S*", "", run.failure)
    if new := [subject for subject in run.subjects if said.failures.get(subject) != cause]:
        said.failures.update(dict.fromkeys(new, cause))
        yield Change(f"{', '.join(new)} failed", [inert(run.failure)], "consistencia doctor")


def _checks(run: FinishedRun, said: Said) -> Iterator[Change]:
    for check in run.checks:
        layer = check.layer
        if check.name == "every_rfc_comparable":
            covers_all = layer in run.proves and layer_named(layer).timing.daily_at is not None
            yield from _comparability(check, said, covers_all=covers_all)
        elif check.alerts and check.name == "no_mass_loss":
            said.awaited.setdefault(layer, set()).add("sin_explicar")
            yield _about_gaps(layer, f"{check.count:,} new gap(s) at once", _worst(check.rows, "nuevos"))
        elif check.alerts and check.name == "nothing_newly_quarantined":
            kinds = [f"{row['records']:,} in the {row['source']} with {row['error']}" for row in check.rows]
            where = "They are in the report's table invoices_consistency_quarantine."
            yield Change(
                f"{layer}: {check.count:,} record(s) newly quarantined", [*kinds, where], "consistencia status"
            )


def _comparability(check: Check, said: Said, *, covers_all: bool) -> Iterator[Change]:
    known = said.rfcs_not_compared.get(check.layer, set())
    rows = [row for row in check.rows if row["estado"] == "error"] or check.rows if check.alerts else []
    if new := [row for row in rows if row["rfc"] not in known]:
        causes = [inert(f"{row['rfc']}: {row['error'] or row['estado']}") for row in new[:_WORST]]
        rerun = f"consistencia run {check.layer}" + (" --rfc RFC" if check.layer == "items" else "")
        yield Change(f"{check.layer}: {len(new):,} more RFC(s) could not be compared", causes, rerun)
    elif covers_all and known and not rows:
        yield Change(f"{check.layer}: every RFC can be compared again")
    said.rfcs_not_compared[check.layer] = {row["rfc"] for row in rows} | (set() if covers_all else known)


def _gaps(run: FinishedRun, said: Said) -> Iterator[Change]:
    if run.gaps and not any(row["abiertos"] for row in run.gaps):
        # The incident is over, however it was repaired, so a repair that fails in the next one is news.
        said.failures = {subject: cause for subject, cause in said.failures.items() if subject not in _REPAIRS}
    for row in run.gaps:
        layer = row["layer"]
        counts = {name: value for name, value in row.items() if name != "layer"}
        before = said.gap_counts.get(layer, {})
        said.gap_counts[layer] = counts
        new = {name: count - before.get(name, 0) for name, count in counts.items()}
        worst = [rfc for rfc in run.worst_rfcs if rfc["layer"] == layer]

        if (persistent := min(new["persistentes_alguna_vez"], counts["persistentes"])) > 0:
            said.awaited.setdefault(layer, set()).add("persistentes")
            what = f"{persistent:,} more persistent gap(s), {counts['persistentes']:,} in all"
            yield _about_gaps(layer, what, _worst(worst, "persistentes"))
        if (used_up := min(new["agotados_alguna_vez"], counts["agotados"])) > 0:
            yield _about_gaps(layer, f"{used_up:,} gap(s) used up their attempts (agotado)", _worst(worst, "agotados"))
        if new["vencidos"] > 0:
            what = f"{layer}: {new['vencidos']:,} gap(s) passed the index's retention unrepaired (vencido)"
            yield Change(what, ["They are in the report's view faltantes_historial."], "consistencia status")
        if layer in said.awaited and not any(counts[name] for name in said.awaited[layer]):
            del said.awaited[layer]
            ended = "are no longer open, though not all were repaired" if new["vencidos"] > 0 else "are closed"
            yield Change(f"{layer}: the gaps that were reported {ended}", [f"{counts['abiertos']:,} open now."])


def _recoveries(run: FinishedRun, said: Said) -> Iterator[Change]:
    for subject in run.proves if run.failure is None else ():
        if said.failures.pop(subject, None) is not None or subject in said.stale:
            said.stale.discard(subject)
            yield Change(f"{subject} runs again")


def _about_gaps(layer: str, what: str, details: list[str]) -> Change:
    reason = layer_named(layer).no_repair_because
    remedy = [f"{reason[0].upper()}{reason[1:]}."] if reason else []
    return Change(f"{layer}: {what}", [*details, *remedy], f"consistencia investigate --layer {layer}")


def _worst(rows: Sequence[Row], count: str) -> list[str]:
    worst = sorted((row for row in rows if row[count]), key=lambda row: -row[count])[:_WORST]
    named = ", ".join(f"{inert(row['rfc'][:40])} ({row[count]:,})" for row in worst)
    return [f"Worst RFCs: {named}"] if worst else []


def _message(changes: Sequence[Change], url: str) -> Message | None:
    if not changes:
        return None
    lines = [line for change in changes for line in (f"{change.headline}.", *change.details, "")]
    command = next((change.command for change in changes if change.command), "consistencia status")
    more = f" (and {len(changes) - 1} more)" if len(changes) > 1 else ""
    return Message(f"consistencia: {changes[0].headline}{more}", "\n".join([*lines, url, f"Next: {command}"]))
