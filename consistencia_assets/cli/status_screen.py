"""What `status` prints for people: a line that sums it up, all that is unwell, and then the rest.

A *source* here is an outside system or a connection.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from consistencia_assets.cli.printing import quarantine_blocks
from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.core.times import local_time, zone_label
from consistencia_assets.tracking.health import NOT_RUN, WELL, Health, LayerHealth, Verdict
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.runs.sources import with_shown_names
from consistencia_assets.warehouse.interface import Row

# More well layers or sources than this are only named, so that what is unwell stays on the screen.
_MOST_WELL = 15
_MOST_ACKNOWLEDGEMENTS = 50


@dataclass(frozen=True)
class Status:
    """All that `status` has read."""

    layers: Sequence[Layer]
    health: Health
    # One for each layer, if the warehouse answered.
    verdicts: Sequence[Verdict] = ()
    # False if the warehouse did not answer. Then only the health of the sources is known.
    has_ledgers: bool = True
    # A row for each acknowledgement that is in force. The screen and --json each have their own columns.
    acknowledged: Sequence[Row] = ()


class StatusScreen:
    """Puts a Status into words, in two parts between which the command prints the texts of errors."""

    def __init__(self, status: Status, timezone: str) -> None:
        self._status, self._timezone = status, timezone
        self._health = {health.layer.name: health for health in status.health.layers}
        self._sources = with_shown_names(status.health.sources)
        unwell = sorted((verdict for verdict in status.verdicts if verdict.needs_attention), key=_urgency)
        self._unwell = {verdict.layer.name: " ".join(self._faults(verdict)) for verdict in unwell}
        self._well = [verdict.layer.name for verdict in status.verdicts if verdict.state == WELL]
        self._not_run = [verdict.layer.name for verdict in status.verdicts if verdict.state == NOT_RUN]

    def what_is_unwell(self) -> Iterator[Block]:
        """The headline, and a row for every source and layer that needs attention, the worst first."""
        sources = [
            {
                "source": name,
                "last answered": self._time(source.last_success_at) or "never",
                "what is wrong": f"{'Degraded: it' if source.degraded else 'It'} has failed {_last(failures, 'run')}.",
            }
            for name, source in sorted(self._sources.items(), key=lambda item: -item[1].consecutive_failures)
            if (failures := source.consecutive_failures)
        ]
        layers = [
            {"layer": name, "last run": self._time(self._last_run_at(name)), "what is wrong": faults}
            for name, faults in self._unwell.items()
        ]
        yield Line(self._headline(len(sources)), "bold red" if sources or layers else "bold")
        yield f"Times are those of {zone_label(self._timezone)}."
        yield TitledTable("Sources that are failing", sources, len(sources))
        yield TitledTable("Layers that need attention", layers, len(layers))
        if any(health.open_gaps > health.acknowledged_gaps for health in self._health.values()):
            yield "Next: consistencia investigate"
        elif any(check.rows for verdict in self._status.verdicts for check in verdict.failed_checks):
            yield "Next: consistencia investigate, which lists a few of the rows."
        for feed, files in self._status.health.quarantine.items():
            yield from quarantine_blocks(feed, files, self._timezone)

    def the_rest(self) -> Iterator[Block]:
        """What is acknowledged, what has not run, and what is well."""
        yield TitledTable("Acknowledged", self._status.acknowledged, _MOST_ACKNOWLEDGEMENTS)
        yield from _names("Layers that have had no current run", self._not_run)
        yield from _table_or_names("Layers that are well", [self._well_layer(name) for name in self._well], "layer")
        sources = [
            {"source": name, "last answered": self._time(source.last_success_at) or "not asked yet"}
            for name, source in self._sources.items()
            if not source.consecutive_failures
        ]
        yield from _table_or_names("Sources with no failure", sources, "source")

    def _headline(self, failing_sources: int) -> str:
        sentences = ["The ledgers cannot be read, so nothing is known of the layers."]
        if self._status.has_ledgers:
            states = (
                (self._unwell, "needs attention", "need attention"),
                (self._not_run, "has had no current run", "have had no current run"),
                (self._well, "is well", "are well"),
            )
            parts = [count_of(len(names), one, many) for names, one, many in states if names]
            sentences = [f"Of {count_of(len(self._status.layers), 'layer')}, {join_with_and(parts)}."]
        if failing_sources:
            sentences.append(f"{count_of(failing_sources, 'source is', 'sources are')} failing.")
        return " ".join(sentences)

    def _faults(self, verdict: Verdict) -> Iterator[str]:
        """Yields a sentence for each thing that is wrong with the layer."""
        if health := verdict.health:
            yield from self._doubts(health)
            yield from _findings(health)
        yield from _quarantined(verdict.quarantine)
        for check in verdict.failed_checks:
            rows = f" for {count_of(check.rows, 'row')}" if check.rows else ""
            yield f"{'Urgent: the' if check.is_urgent else 'The'} check {check.name} fails{rows}."
        if groups := verdict.too_large:
            yield f"Not checked, since too large for max_requests in consistencia.yaml: {', '.join(groups)}."

    def _doubts(self, health: LayerHealth) -> Iterator[str]:
        """Yields the reasons for `health.doubt` in brief. The texts of errors are printed further down."""
        if health.degraded:
            yield f"Degraded: it has failed {len(health.failures):,} times in a row."
        elif len(health.failures) > 1:
            yield f"It has failed {len(health.failures):,} times in a row."
        elif health.failures and health.failures[-1].is_a_load:
            yield "The last load failed."
        elif health.has_failed:
            yield f"The last {'proof' if health.layer.writes_its_copy else 'run'} failed."
        if health.unloaded_for:
            yield f"Stale: no load for {count_of(health.unloaded_for // timedelta(hours=1), 'hour')}."
        if health.stale:
            since = f"since {self._time(health.last_complete_at)}" if health.last_complete_at else "yet"
            yield f"Stale: no complete run {since}."
        if health.doubt and not (health.has_failed or health.unloaded_for or health.stale):
            yield f"The last run could not compare every {health.layer.public_group_noun or 'key'}."

    def _well_layer(self, name: str) -> Row:
        health = self._health[name]
        # A comparison with no window proves all rows as they were when it ran.
        proved = self._time(health.certified_until or health.last_complete_at)
        if not health.layer.covers_all_keys:
            proved = f"only some {health.layer.public_group_noun}s"
        row: Row = {"layer": name, "last run": self._time(self._last_run_at(name)), "proved up to": proved}
        if any(self._health[other].acknowledged_gaps for other in self._well):
            row["acknowledged gaps"] = health.acknowledged_gaps
        return row

    def _last_run_at(self, name: str) -> datetime | None:
        health = self._health.get(name)
        return health.last_run.run_at if health and health.last_run else None

    def _time(self, moment: datetime | None) -> str | None:
        return f"{local_time(moment, self._timezone):%Y-%m-%d %H:%M}" if moment else None


def _urgency(verdict: Verdict) -> tuple[int, ...]:
    """Sorts first the layers that could not see a loss, then the other urgent ones, then those with any gaps."""
    if not (health := verdict.health):
        return 0, 0, -verdict.is_urgent, 0, 0
    urgent, unacknowledged = health.persistent_gaps + health.mass_loss, health.open_gaps - health.acknowledged_gaps
    return -bool(health.doubt), -len(health.failures), -verdict.is_urgent, -urgent, -unacknowledged


def _findings(health: LayerHealth) -> Iterator[str]:
    """Yields sentences that count the layer's gaps, unless all are acknowledged, and its rows with no key."""
    if health.open_gaps > health.acknowledged_gaps:
        parts = {
            "of a mass loss": health.mass_loss,
            "persistent": health.persistent_gaps,
            "acknowledged": health.acknowledged_gaps,
        }
        of_which = [
            f"all {what}" if size == health.open_gaps > 1 else f"{size:,} {what}"
            for what, size in parts.items()
            if size
        ]
        urgent = "Urgent: " if health.has_urgent_gaps else ""
        yield f"{urgent}{', '.join([count_of(health.open_gaps, 'open gap'), *of_which])}."
    if keyless := health.summary.get("no_key"):
        yield f"{count_of(keyless, 'row has', 'rows have')} no key. That is a finding, but opens no gap."


def _quarantined(files: Sequence[Row]) -> Iterator[str]:
    """Yields a sentence for the files that are quarantined whole, and one for those of which only some rows are."""
    in_part = [file for file in files if file["lines"] != "all"]
    if whole := len(files) - len(in_part):
        yield f"{count_of(whole, 'file is', 'files are')} in quarantine."
    if in_part:
        rows = sum(file["records"] for file in in_part)
        verb = "is" if rows == 1 else "are"
        yield f"{count_of(rows, 'row')} of {count_of(len(in_part), 'file')} {verb} in quarantine."


def _last(count: int, noun: str) -> str:
    return f"the last {noun}" if count == 1 else f"the last {count_of(count, noun)}"


def _table_or_names(title: str, rows: Sequence[Row], name_column: str) -> Iterator[Block]:
    if len(rows) <= _MOST_WELL:
        yield TitledTable(title, rows, len(rows))
    else:
        yield from _names(f"{title} (--json has their times)", [row[name_column] for row in rows])


def _names(title: str, names: Sequence[str]) -> Iterator[Block]:
    if names:
        yield from ("", Line(title, "bold"), ", ".join(names))
