"""The checks of a layer. A red check means "found a loss"; those of severity ERROR alert."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from typing import cast

import dagster as dg

from consistencia_assets.compare.life_cycle import Outcome, current_findings
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import BadRequest, ConsistenciaError
from consistencia_assets.core.reading import Reading
from consistencia_assets.defs.display import report_key, table
from consistencia_assets.defs.ownership import Context
from consistencia_assets.invoices.findings import RULES, InvoiceFindings
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.runs.record import total

_RULES = {
    "no_negative_counts": "No count is below zero.",
    "counts_add_up": "The summary is the sum of the detail, and the detail counts the rows listed.",
    "no_duplicate_keys": "No table would get its key twice.",
}
_RESULTS = {
    "nothing_missing": "Nothing is missing or wrong, and no gap is open. It only warns: new ones may still be loading.",
    "no_mass_loss": "Fewer than ALERT_MIN gaps opened at once that no load in progress explains.",
    "no_anomalies": "Nothing is surplus, out of date, duplicated or misplaced. It only warns.",
    "nothing_newly_quarantined": "No record that lacks a key was met for the first time.",
}
_COMPARABLE = {"every_rfc_comparable": "Syntage listed every RFC in full. A few that it has long not known only warn."}


def rule_specs(findings: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=findings, description=_RULES[name], blocking=True) for name in RULES]


def rule_results(findings: InvoiceFindings) -> Iterator[dg.AssetCheckResult]:
    for name, rule in RULES.items():
        problems = [{"problem": problem} for problem in islice(rule(findings), 20)]
        yield dg.AssetCheckResult(check_name=name, passed=not problems, metadata=table("problems", problems))


def result_specs(layer: InvoiceLayer, summary: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=summary, description=text) for name, text in _checks_of(layer).items()]


def results(layer: InvoiceLayer, systems: Systems, outcome: Outcome | None) -> list[dg.AssetCheckResult]:
    """Of the latest current run. Any other run changes them only by the gaps that it opens."""
    if (current := current_findings(layer, systems, outcome)) is None:
        return [result(name, 0, "current runs so far", [], alerts=False, passed=False) for name in _checks_of(layer)]
    findings, details = cast(InvoiceFindings, current[0]), current[1]
    found, open_gaps = findings.found, layer.gaps(systems).count_open()
    new_gaps = max(
        details.new_gaps, outcome.details.new_gaps if outcome else [], key=lambda rows: total(rows, "nuevos")
    )
    opened, quarantined = total(new_gaps, "nuevos"), details.newly_quarantined
    anomalous = findings.worst(*findings.report.anomaly_counts.values())
    what = f"missing{' or wrong' * bool(findings.summary.get('diferentes'))}, {open_gaps}"
    worst = findings.worst(*findings.report.gap_counts.values())
    checks = [
        result("nothing_missing", found, what, worst, False, not open_gaps.need_attention(found, findings.summary)),
        result("no_mass_loss", opened, "new gaps", new_gaps, passed=opened < systems.settings.alert_min),
        result("no_anomalies", findings.anomalies, "anomalies", anomalous, alerts=False),
        result("nothing_newly_quarantined", total(quarantined, "records"), "newly quarantined", quarantined),
    ]
    if "syntage" in layer.reads:
        left_out = findings.not_compared
        alerts = bool(findings.doubt) or any(row["was_compared"] for row in details.not_compared)
        checks.append(result("every_rfc_comparable", len(left_out), "RFCs not compared", left_out, alerts))
    return checks


@contextmanager
def kept_on_failure(
    context: Context,
    asset: dg.AssetKey,
    current: Callable[[], list[dg.AssetCheckResult]],
    reading: Reading | None = None,
) -> Iterator[None]:
    """Dagster would show the checks of a run that fails as failed. Only a current run's may be."""
    try:
        yield
    except ConsistenciaError as error:
        if isinstance(error, BadRequest) or (reading and not reading.stands_for_the_present):
            with suppress(ConsistenciaError):
                for one in current():
                    log_result(context, asset, one)
        raise


def kept_for(
    layer: InvoiceLayer, context: Context, systems: Systems, reading: Reading | None
) -> AbstractContextManager[None]:
    return kept_on_failure(context, report_key(layer.report.summary), lambda: results(layer, systems, None), reading)


def log_result(context: Context, asset: dg.AssetKey, result: dg.AssetCheckResult) -> None:
    """For a step that the check does not belong to."""
    evaluation = dg.AssetCheckEvaluation(
        asset,
        str(result.check_name),
        result.passed,
        result.metadata,
        severity=result.severity,
        description=result.description,
    )
    context.log_event(evaluation)  # type: ignore[arg-type]


def _checks_of(layer: InvoiceLayer) -> dict[str, str]:
    return _RESULTS | (_COMPARABLE if "syntage" in layer.reads else {})


def result(
    name: str, count: int, what: str, worst: list[Row], alerts: bool = True, passed: bool | None = None
) -> dg.AssetCheckResult:
    """Passes when the count is zero, unless told otherwise."""
    return dg.AssetCheckResult(
        check_name=name,
        passed=not count if passed is None else passed,
        severity=dg.AssetCheckSeverity.ERROR if alerts else dg.AssetCheckSeverity.WARN,
        description=f"{count:,} {what}.",
        metadata={"count": count, **table("worst", worst)},
    )
