"""What the checks on gaps say to someone on call: what the result means, whether it is urgent, and the next step."""

from collections.abc import Mapping
from dataclasses import dataclass

from consistencia_assets.core.text import count_of
from consistencia_assets.tracking.layers.layer import Layer

# For findings that break one of the layer's rules, which test that the findings agree with each other.
CONTRADICTION = (
    "The findings contradict themselves, so nothing was published. Urgent: nothing is known of this run's window."
    " Next: launch the whole layer again. If it recurs, it is a fault of consistencia: report it with these problems."
)


@dataclass(frozen=True)
class Advice:
    """The texts of one layer's checks. A method that takes a count also words a check that passes."""

    layer: Layer
    # In another project's definitions, this goes before the names of our jobs.
    prefix: str
    # Whether each open gap that is not acknowledged has been sent for repair.
    all_are_sent: bool = False

    def never_run(self) -> str:
        return f"Nothing is known yet: there has been no current run. Not urgent. Next: launch {self._own_job}."

    def last_run_failed(self) -> str:
        return (
            "The last run failed, so nothing is known of the present. Urgent: a loss would not be seen."
            f" Next: see why on that run's page, and launch {self._own_job} again."
        )

    def open_gaps(self, found: int, still_open: int, keyless_rows: int, *, is_urgent: bool) -> str:
        """The text of the check on open gaps.

        `found` is the last run's number of findings, and `still_open` the number of unacknowledged gaps now.
        """
        if still_open:
            urgency = "Urgent." if is_urgent else "Not urgent yet: a load in progress may still bring them."
            return f"{self.layer.checks.gaps.describe(still_open)}. {urgency} {self._how_to_repair}"
        if keyless_rows:
            return (
                f"{count_of(keyless_rows, 'row has', 'rows have')} no key, and cannot be compared. Not urgent."
                " Next: give every row a key, or leave such rows out with `where` in consistencia.yaml."
            )
        if found:
            findings = count_of(found, "finding has", "findings have")
            return f"No gap is open. The last run's {findings} been mended or acknowledged."
        return "No gap is open."

    def persistent_gaps(self, count: int) -> str:
        if not count:
            return "No gap is persistent."
        gaps = self.layer.checks.gaps.describe(count)
        return f"{gaps}, for longer than a load in progress can explain. Urgent. {self._how_to_repair}"

    def mass_loss(self, count: int) -> str:
        """The text of the check on a mass loss. `count` is the number of open gaps that belong to one."""
        if not count:
            return "No mass loss stands."
        return (
            f"Open now: {count_of(count, 'gap')}, which is ALERT_MIN or more, as in an outage."
            f" Urgent: see first that whatever writes the copy is working. {self._how_to_repair}"
        )

    @property
    def _own_job(self) -> str:
        return f"the job `{self.prefix}{self.layer.name}`"

    @property
    def _how_to_repair(self) -> str:
        """Sentences that give the steps which repair the layer's gaps."""
        verify = f"the job `{self.prefix}verify`"
        if self.layer.writes_its_copy:
            steps = f"see whether something else writes to its table, and launch {self._own_job} to mend it"
        elif reason := self.layer.no_repair_because:
            steps = f"{reason}. Once that is mended, launch {verify}"
        elif self.all_are_sent:
            steps = (
                f"launch {verify}, since they have all been sent for repair."
                f" If some stay open, the job `{self.prefix}reprocess` can send them again"
            )
        else:
            steps = (
                f"launch the job `{self.prefix}reprocess` for its plan, again with `publish: true`, and then {verify}"
            )
        return f"Next: {steps}."


def across_layers(counts: Mapping[str, int], state: str, *, is_urgent: bool, prefix: str) -> str:
    """The text of a check on all layers. `counts` has each layer's number of gaps in that `state`, such as "open".

    It gives no remedy, and points to each layer's own check for that.
    """
    if not (where := ", ".join(f"{count:,} in `{layer}`" for layer, count in counts.items() if count)):
        return f"No gap is {state}."
    urgency = "Urgent." if is_urgent else "Not urgent yet: they may still be loading."
    return (
        f"Gaps are {state}: {where}. {urgency} Next: open that layer's group in the lineage, where the failed check"
        f" gives the repair. For what cannot be repaired, launch the job `{prefix}ack`."
    )
