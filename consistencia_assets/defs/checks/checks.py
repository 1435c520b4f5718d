"""The checks of a layer. One that is urgent turns the layer red in the lineage, and the others only warn."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice

import dagster as dg

from consistencia_assets.core.errors import BadRequest, ConsistenciaError
from consistencia_assets.core.run import Run
from consistencia_assets.defs.assets.keys import PERSISTENT_KEY, layer_key, result_key
from consistencia_assets.defs.checks import advice
from consistencia_assets.defs.display.metadata import table
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.ownership import PLAN_TAG, Context
from consistencia_assets.invoices.findings import RULES, InvoiceFindings
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.tracking.layers.layer import Findings, Layer
from consistencia_assets.tracking.layers.life_cycle import Outcome, current_findings
from consistencia_assets.tracking.runs.record import Details, total
from consistencia_assets.warehouse.interface import Row

PERSISTENCE = "no_persistent_gap"
_RULES = {
    "no_negative_counts": "No count is below zero.",
    "counts_add_up": "The summary is the sum of the detail, and the detail counts the rows listed.",
    "no_duplicate_keys": "No table would get its key twice.",
}
_OF_EVERY_LAYER = {
    PERSISTENCE: "No gap here has outlasted the time in which it could have mended by itself.",
    "no_mass_loss": "Fewer than ALERT_MIN gaps are open that no load in progress or acknowledgement explains.",
}
_OF_A_COMPARISON = {"nothing_differs": "The copy matches its source. It only warns, until a gap is persistent."}
_OF_INVOICES = {
    "nothing_missing": "Nothing is missing or wrong. It only warns, until a gap is persistent.",
    "no_anomalies": "Nothing is surplus, out of date, duplicated or misplaced. It only warns.",
    "nothing_newly_quarantined": "No record that lacks a key was met for the first time.",
}
_COMPARABLE = {"every_rfc_comparable": "Syntage listed every RFC in full. A few that it has long not known only warn."}


def rule_specs(findings: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return [dg.AssetCheckSpec(name, asset=findings, description=_RULES[name], blocking=True) for name in RULES]


def rule_results(findings: InvoiceFindings) -> Iterator[dg.AssetCheckResult]:
    for name, rule in RULES.items():
        problems = [{"problem": problem} for problem in islice(rule(findings), 20)]
        yield result(name, len(problems), advice.CONTRADICTION if problems else _RULES[name], problems)


def result_specs(layer: Layer) -> list[dg.AssetCheckSpec]:
    key = result_key(layer)
    return [dg.AssetCheckSpec(name, asset=key, description=text) for name, text in _checks_of(layer).items()]


def results(layer: Layer, consistencia: Session, outcome: Outcome | None) -> list[dg.AssetCheckResult]:
    """Of the latest current run, and of the ledgers. Any other run changes them only by the gaps that it opens."""
    systems, say = consistencia.systems, advice.Advice(layer, consistencia.setup.prefix)
    gaps = [row for row in consistencia.gap_counts().open_by_group(layer.name) if row["abiertos"] > row["aceptados"]]
    still_open, persistent = total(gaps, "abiertos") - total(gaps, "aceptados"), total(gaps, "persistentes")
    # A comparison's groups are values, which never reach Dagster.
    worst = [{name: row[name] for name in ("rfc", "abiertos", "persistentes")} for row in gaps if layer.groups_are]
    lasting = result(PERSISTENCE, persistent, say.persistent(persistent), [one for one in worst if one["persistentes"]])
    current = current_findings(layer, systems, outcome)
    if current == "failed":
        failed = {name: result(name, 0, say.last_run_failed(), passed=False) for name in _checks_of(layer)}
        return list((failed | ({PERSISTENCE: lasting} if persistent else {})).values())
    if isinstance(current, str):
        unknown = [name for name in _checks_of(layer) if name != PERSISTENCE]
        return [lasting, *(result(name, 0, say.never_run(), is_urgent=False, passed=False) for name in unknown)]
    findings, details = current
    en_masse, no_key = total(gaps, "en_masa"), findings.summary.get("no_key", 0)
    name = "nothing_missing" if isinstance(layer, InvoiceLayer) else "nothing_differs"
    said = say.gaps(findings.found, still_open, no_key, is_urgent=bool(persistent or en_masse))
    # An invoice layer has a check of its own for what it could not compare.
    doubt = None if layer.groups_are else findings.doubt
    return [
        result(
            name,
            still_open + no_key,
            f"{doubt} {said}" if doubt else said,
            worst,
            is_urgent=False,
            passed=not (still_open or no_key or doubt),
        ),
        lasting,
        result("no_mass_loss", en_masse, say.mass_loss(en_masse), worst * bool(en_masse)),
        *_of_invoices(say, findings, details),
    ]


def _of_invoices(say: advice.Advice, findings: Findings, details: Details) -> Iterator[dg.AssetCheckResult]:
    if not isinstance(findings, InvoiceFindings):
        return
    kinds = findings.report.anomaly_counts.values()
    counts = {kind: findings.at_any_date(kind) for kind in kinds}
    yield result("no_anomalies", findings.anomalies, say.anomalies(counts), findings.worst(*kinds), is_urgent=False)
    quarantined = total(details.newly_quarantined, "records")
    yield result("nothing_newly_quarantined", quarantined, say.quarantined(quarantined), details.newly_quarantined)
    if _COMPARABLE.keys() <= _checks_of(say.layer).keys():
        left_out = findings.not_compared
        is_urgent = bool(findings.doubt) or any(row["was_compared"] for row in details.not_compared)
        said = say.not_compared(len(left_out), is_urgent)
        yield result("every_rfc_comparable", len(left_out), said, left_out, is_urgent=is_urgent)


@contextmanager
def kept_for(layer: Layer, context: Context, consistencia: Session, run: Run | None) -> Iterator[None]:
    """Dagster would show the checks of a run that fails as failed. Only a current run's may be."""
    if run and run.dry_run:
        context.instance.add_run_tags(context.run.run_id, {PLAN_TAG: "true"})
    try:
        yield
    except ConsistenciaError as error:
        if isinstance(error, BadRequest) or (run and not run.represents_the_present):
            with suppress(ConsistenciaError):
                log_results(layer, context, consistencia)
        raise


def log_results(layer: Layer, context: Context, consistencia: Session, outcome: Outcome | None = None) -> None:
    """For a run that will not reach the steps that have these checks."""
    _repeat_planned(context, [dg.AssetCheckKey(layer_key(layer, "findings"), name) for name in RULES])
    _repeat_planned(context, [dg.AssetCheckKey(PERSISTENT_KEY, PERSISTENCE)])
    for one in results(layer, consistencia, outcome):
        log_result(context, result_key(layer), one)


def _repeat_planned(context: Context, keys: Sequence[dg.AssetCheckKey]) -> None:
    """Each check that this run planned gets its last result again."""
    for key in keys:
        history = context.instance.event_log_storage.get_asset_check_execution_history(key, limit=10)
        if history and history[0].run_id == context.run.run_id and history[0].status.value == "PLANNED":
            for evaluation in islice((one.evaluation for one in history if one.status.value != "PLANNED"), 1):
                context.log_event(evaluation)  # type: ignore[arg-type]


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


def result(
    name: str, count: int, said: str, worst: Sequence[Row] = (), *, is_urgent: bool = True, passed: bool | None = None
) -> dg.AssetCheckResult:
    """Passes when the count is zero, unless told otherwise."""
    return dg.AssetCheckResult(
        check_name=name,
        passed=not count if passed is None else passed,
        severity=dg.AssetCheckSeverity.ERROR if is_urgent else dg.AssetCheckSeverity.WARN,
        description=said,
        metadata={"count": count, **table("worst", worst)},
    )


def _checks_of(layer: Layer) -> dict[str, str]:
    if not isinstance(layer, InvoiceLayer):
        return _OF_A_COMPARISON | _OF_EVERY_LAYER
    return _OF_INVOICES | _OF_EVERY_LAYER | (_COMPARABLE if "syntage" in layer.reads else {})
