"""The checks that the invoice layers declare, and the advice that each gives to someone on call.

The functions that assess a run take `prefix`, the text that goes before the name of each of our Dagster jobs.
"""

from collections.abc import Collection
from functools import partial

from consistencia_assets.core.text import count_of
from consistencia_assets.invoices import check_examples
from consistencia_assets.invoices.findings import RULES, InvoiceFindings
from consistencia_assets.invoices.labels import REPORT_LABELS
from consistencia_assets.tracking.layers.checks import Assessment, ExtraCheck, GapCheck, LayerChecks, Rule
from consistencia_assets.tracking.runs.record import Details, total

RFC_CHECK = "every_rfc_comparable"
_RULE_DESCRIPTIONS = {
    "no_negative_counts": "No count is below zero.",
    "counts_add_up": "The summary is the sum of the detail, and the detail counts the rows listed.",
    "no_duplicate_keys": "No table would get its key twice.",
}


def invoice_checks(layer: str, sides: tuple[str, str], reads: Collection[str]) -> LayerChecks[InvoiceFindings]:
    """The Dagster checks of the layer with that name.

    `sides` are what people call its source and its copy. `reads` is what its snapshots are taken from, such as "log".
    """
    source, copy = sides
    gaps = GapCheck(
        "nothing_missing",
        "Nothing is missing or wrong. It only warns, until a gap is persistent.",
        noun="record",
        fault=f"in {source}, but missing or wrong in {copy}",
    )
    extra = [
        ExtraCheck(
            "no_anomalies",
            "Nothing is surplus, out of date, duplicated or misplaced. It only warns.",
            partial(_assess_anomalies, copy),
            check_examples.anomalies,
        ),
        ExtraCheck(
            "nothing_newly_quarantined",
            "No record was newly quarantined for want of a key or a date.",
            _assess_quarantine,
            check_examples.quarantined,
        ),
    ]
    if "syntage" in reads:
        description = (
            "Syntage listed every RFC in full. It only warns of a few that the last run could not compare either."
        )
        assess = partial(_assess_rfcs, layer)
        extra.append(ExtraCheck(RFC_CHECK, description, assess, check_examples.not_compared))
    rules = [Rule(name, _RULE_DESCRIPTIONS[name], problems) for name, problems in RULES.items()]
    return LayerChecks(gaps, extra, rules)


def _assess_anomalies(copy: str, findings: InvoiceFindings, details: Details, prefix: str) -> Assessment:
    """Counts the findings that open no gap. `copy` is what people call the layer's copy."""
    counts = {kind: findings.at_any_date(kind) for kind in findings.report.anomaly_counts.values()}
    if not findings.anomalies:
        return Assessment(0, "Nothing is surplus, out of date, duplicated or misplaced.", is_urgent=False)
    kinds = ", ".join(f"{count:,} {REPORT_LABELS[kind].lower()}" for kind, count in counts.items() if count)
    advice = f"In {copy}: {kinds}. Not urgent, since none of them is lost. Next: find out what wrote them."
    # `reprocess` can repair documents that are out of date (`desactualizados`) or in the wrong index
    # (`indice_incorrecto`), and no other layer's anomalies. Only the index's layer has the second of those counts.
    if "indice_incorrecto" in counts and (counts["desactualizados"] or counts["indice_incorrecto"]):
        advice += f" The job `{prefix}reprocess` with `anomalies: true` sends the stale and misplaced again."
    return Assessment(findings.anomalies, advice, findings.worst(*counts), is_urgent=False)


def _assess_quarantine(findings: InvoiceFindings, details: Details, prefix: str) -> Assessment:
    """Counts the records that this run was the first to set aside."""
    count = total(details.newly_quarantined, "records")
    if not count:
        return Assessment(0, "No record was newly quarantined.")
    advice = (
        f"{count_of(count, 'record was', 'records were')} set aside, for want of a key or a date. Urgent, since a"
        " loss there would not be seen. Next: correct whatever wrote such records."
    )
    return Assessment(count, advice, details.newly_quarantined)


def _assess_rfcs(layer: str, findings: InvoiceFindings, details: Details, prefix: str) -> Assessment:
    """Counts the RFCs that the run could not compare.

    That is urgent if the run is incomplete (`doubt`), or if the previous run could still compare one of those RFCs.
    """
    left_out = findings.not_compared
    is_urgent = bool(findings.doubt) or any(row["was_compared"] for row in details.not_compared)
    if not left_out:
        return Assessment(0, "Every RFC was compared.", is_urgent=is_urgent)
    urgency = "Urgent" if is_urgent else "Not urgent: they are few, and the last run could not compare them either"
    advice = (
        f"{count_of(len(left_out), 'RFC')} could not be compared, so a loss of theirs would not be seen. {urgency}."
        f" Next: after an `error`, launch the job `{prefix}{layer}` again."
        f" For a client who has left, launch the job `{prefix}ack`."
    )
    return Assessment(len(left_out), advice, left_out, is_urgent)
