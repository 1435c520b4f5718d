"""The checks of a layer. A red check means "found a loss"; those of severity ERROR alert."""

from collections.abc import Iterator
from itertools import islice

import dagster as dg

from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.settings import Settings
from consistencia_assets.defs.display import table
from consistencia_assets.layers.layer import Layer
from consistencia_assets.layers.life_cycle import Outcome
from consistencia_assets.store.findings import RULES, Findings
from consistencia_assets.store.report import doubt

_RULES = {
    "no_negative_counts": "No count is below zero.",
    "counts_add_up": "The summary is the sum of the detail, and the detail counts the rows listed.",
    "no_duplicate_keys": "No table would get its key twice.",
}
_RESULTS = {
    "nothing_missing": "Nothing is missing. It only warns: a few on their first day are usually still loading.",
    "no_mass_loss": "Fewer than ALERT_MIN gaps opened at once that no load in progress explains.",
    "no_anomalies": "Nothing is surplus, out of date, duplicated or misplaced. It only warns.",
    "nothing_newly_quarantined": "No record that lacks a key was met for the first time.",
}
_COMPARABLE = {"every_rfc_comparable": "Syntage listed every RFC in full. A few that it does not know only warn."}


def rule_specs(findings: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=findings, description=_RULES[name], blocking=True) for name in RULES]


def rule_results(findings: Findings) -> Iterator[dg.AssetCheckResult]:
    for name, rule in RULES.items():
        problems = [{"problem": problem} for problem in islice(rule(findings), 20)]
        yield dg.AssetCheckResult(check_name=name, passed=not problems, metadata=table("problems", problems))


def result_specs(layer: Layer, summary: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    checks = _RESULTS | (_COMPARABLE if "syntage" in layer.reads else {})
    return [dg.AssetCheckSpec(name, asset=summary, description=text) for name, text in checks.items()]


def results(layer: Layer, outcome: Outcome, settings: Settings) -> Iterator[dg.AssetCheckResult]:
    findings = outcome.findings
    missing = findings.total("faltantes")
    yield result("nothing_missing", missing, "missing", findings.worst("faltantes"), alerts=False)

    opened = sum(row["nuevos"] for row in outcome.new_gaps)
    yield result("no_mass_loss", opened, "new gaps", outcome.new_gaps, passed=opened < settings.alert_min)

    anomalous = findings.worst(*findings.report.anomaly_counts.values())
    yield result("no_anomalies", findings.anomalies, "anomalies", anomalous, alerts=False)

    records = sum(row["records"] for row in outcome.newly_quarantined)
    yield result("nothing_newly_quarantined", records, "newly quarantined", outcome.newly_quarantined)

    if "syntage" in layer.reads:
        left_out = findings.not_compared
        alerts = doubt(findings.detail) is not None
        yield result("every_rfc_comparable", len(left_out), "RFCs not compared", left_out, alerts=alerts)


def result(
    name: str, count: int, what: str, worst: list[Row], *, alerts: bool = True, passed: bool = False
) -> dg.AssetCheckResult:
    """Passes when the count is zero, or when told to."""
    return dg.AssetCheckResult(
        check_name=name,
        passed=passed or not count,
        severity=dg.AssetCheckSeverity.ERROR if alerts else dg.AssetCheckSeverity.WARN,
        description=f"{count:,} {what}.",
        # Alerts tell what is new by these rows, so a check that alerts keeps them all.
        metadata={"count": count, **(table("worst", worst, len(worst)) if alerts else table("worst", worst))},
    )
