"""What a check says to someone on call: what it means, whether it is urgent, and the next step."""

from collections.abc import Mapping
from dataclasses import dataclass

from consistencia_assets.core.text import count_of
from consistencia_assets.defs.display.metadata import LABELS
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.tracking.layers.layer import Layer

CONTRADICTION = (
    "The findings contradict themselves, so nothing was published. Urgent: nothing is known of this run's window."
    " Next: launch the whole layer again. If it recurs, it is a fault of consistencia: report it with these problems."
)


@dataclass(frozen=True)
class Advice:
    layer: Layer
    # Before a job's name.
    prefix: str

    def never_run(self) -> str:
        return f"Nothing is known yet: there has been no current run. Not urgent. Next: launch {self._own_job}."

    def last_run_failed(self) -> str:
        return (
            "The last run failed, so nothing is known of the present. Urgent: a loss would not be seen."
            f" Next: see why on that run's page, and launch {self._own_job} again."
        )

    def gaps(self, found: int, still_open: int, no_key: int, *, is_urgent: bool) -> str:
        if still_open:
            urgency = "Urgent." if is_urgent else "Not urgent yet: a load in progress may still bring them."
            return f"{still_open:,} {self._gaps_are}. {urgency} {self._repair}"
        if no_key:
            return (
                f"{no_key:,} row(s) have no key, so they cannot be compared. Not urgent."
                " Next: give them one, or leave them out with `where` in consistencia.yaml."
            )
        since = f" The last run's {found:,} finding(s) have been mended or acknowledged." * bool(found)
        return f"No gap is open.{since}"

    def persistent(self, count: int) -> str:
        if not count:
            return "No gap is persistent."
        return f"{count:,} {self._gaps_are}, and will not mend by themselves. Urgent. {self._repair}"

    def mass_loss(self, count: int) -> str:
        if not count:
            return "No mass loss stands."
        cause = "Urgent: see first that whatever writes the copy is working."
        return (
            f"Open now: {count_of(count, 'gap')}, which is ALERT_MIN or more, as in an outage. {cause} {self._repair}"
        )

    def anomalies(self, counts: Mapping[str, int]) -> str:
        if not any(counts.values()):
            return "Nothing is surplus, out of date, duplicated or misplaced."
        kinds = ", ".join(f"{count:,} {LABELS[kind].lower()}" for kind, count in counts.items() if count)
        listed = f"`consistencia investigate --anomalies --layer {self.layer.name}` lists them by id."
        can_resend = self.layer.name == "ingestion" and (counts["desactualizados"] or counts["indice_incorrecto"])
        resent = f" The job `{self.prefix}reprocess` with `anomalies: true` sends the stale and misplaced again."
        meaning = f"In {self._copy}: {kinds}. Not urgent, since none of them is lost."
        return f"{meaning} Next: {listed}{resent * bool(can_resend)}"

    def quarantined(self, count: int) -> str:
        if not count:
            return "No record was newly quarantined."
        return (
            f"{count:,} record(s) cannot be compared, and were set aside. Urgent, since a loss among them would not"
            " be seen. Next: find them in the table invoices_consistency_quarantine, and mend what writes them."
        )

    def in_quarantine(self, count: int) -> str:
        """Of a feed from a mailbox."""
        if not count:
            return "No row or file is in the quarantine."
        return (
            f"The quarantine has {count:,} of the rows or files, so the copy lacks them. Next: ask the sender for a"
            f" corrected file, or launch the job `{self.prefix}ack` with `layer: {self.layer.name}`."
        )

    def not_compared(self, count: int, is_urgent: bool) -> str:
        if not count:
            return "Every RFC was compared."
        urgency = "Urgent" if is_urgent else "Not urgent: it is so for few, and has been before"
        return (
            f"{count:,} RFC(s) could not be compared, so a loss of theirs would not be seen. {urgency}. Next: after an"
            f" `error`, launch {self._own_job} again. For a client who has left, launch the job `{self.prefix}ack`."
        )

    @property
    def _own_job(self) -> str:
        return f"the job `{self.prefix}{self.layer.name}`"

    @property
    def _copy(self) -> str:
        return self.layer.sides[1] if isinstance(self.layer, InvoiceLayer) else "the copy"

    @property
    def _gaps_are(self) -> str:
        if isinstance(self.layer, InvoiceLayer):
            return f"record(s) of {self.layer.sides[0]} are missing or wrong in {self._copy}"
        return "key(s) are missing, surplus, different or duplicated in the copy"

    @property
    def _repair(self) -> str:
        shown = f"`consistencia investigate --layer {self.layer.name}` lists them."
        if self.layer.writes_its_copy:
            return (
                f"Next: see whether something else writes to its table, and launch {self._own_job} to mend it. {shown}"
            )
        if reason := self.layer.no_repair_because:
            return f"Next: {reason}. Once that is mended, launch the job `{self.prefix}verify`. {shown}"
        steps = f"launch the job `{self.prefix}reprocess` for its plan, again with `publish: true`"
        return f"Next: {steps}, and then the job `{self.prefix}verify`. {shown}"


def across_layers(counts: Mapping[str, int], what: str, *, is_urgent: bool, prefix: str) -> str:
    """Of the gaps of several layers, whose own checks have the remedies."""
    if not (where := ", ".join(f"{count:,} in `{layer}`" for layer, count in counts.items() if count)):
        return f"No gap is {what}."
    urgency = "Urgent." if is_urgent else "Not urgent yet: they may still be loading."
    return (
        f"Gaps are {what}: {where}. {urgency} Next: open that layer's group in the lineage, where the failed check"
        f" gives the repair. For what cannot be repaired, launch the job `{prefix}ack`."
    )
