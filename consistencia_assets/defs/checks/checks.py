"""A layer's checks as Dagster's asset checks.

An urgent check that fails turns the layer red in the lineage, and any other only warns. The checks of a layer's result
always describe the layer's present state, whichever run reports them.

A layer's *rules* test that its findings agree with each other. Its *extra* checks are those that only its kind of
layer has. Among the counts of gaps, `aceptados` are acknowledged.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

import dagster as dg

from consistencia_assets.core.errors import BadRequest, ConsistenciaError
from consistencia_assets.core.run import Run
from consistencia_assets.defs.assets.keys import PERSISTENT_KEY, findings_key, result_key
from consistencia_assets.defs.checks.advice import CONTRADICTION, Advice
from consistencia_assets.defs.display.metadata import Metadata, table
from consistencia_assets.defs.display.what_is_wrong import examples_metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.ownership import PLAN_TAG, Context
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.layers.examples import Examples
from consistencia_assets.tracking.layers.gap_examples import Which, examples_of_gaps
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.life_cycle import current_findings
from consistencia_assets.tracking.layers.results import Findings, Outcome
from consistencia_assets.tracking.runs.record import Details, total
from consistencia_assets.warehouse.interface import Row

# The description of a layer's result has this sentence.
POINTER = "Its checks say what to do."
PERSISTENCE, _MASS_LOSS = "no_persistent_gap", "no_mass_loss"
_MOST_PROBLEMS_SHOWN = 20


def rule_specs(layer: Layer) -> list[dg.AssetCheckSpec]:
    """The blocking checks of the layer's findings, one for each of its rules."""
    key = findings_key(layer)
    return [
        dg.AssetCheckSpec(rule.name, asset=key, description=rule.description, blocking=True)
        for rule in layer.checks.rules
    ]


def rule_results(layer: Layer, findings: Findings) -> Iterator[dg.AssetCheckResult]:
    """Yields the result of each of `rule_specs`, with the first few ways in which the findings break its rule."""
    for rule in layer.checks.rules:
        problems = [{"problem": problem} for problem in islice(rule.problems(findings), _MOST_PROBLEMS_SHOWN)]
        yield result(rule.name, len(problems), CONTRADICTION if problems else rule.description, problems)


def result_specs(layer: Layer) -> list[dg.AssetCheckSpec]:
    """The checks of the asset that has the layer's result."""
    key = result_key(layer)
    return [dg.AssetCheckSpec(name, asset=key, description=text) for name, text in _descriptions(layer).items()]


def _descriptions(layer: Layer) -> dict[str, str]:
    """The description of each check of the layer's result, by the check's name."""
    declared = layer.checks
    return {
        declared.gaps.name: declared.gaps.description,
        **{check.name: check.description for check in declared.extra},
        PERSISTENCE: "No gap here has outlasted the time in which it could have mended by itself.",
        _MASS_LOSS: "Fewer than ALERT_MIN gaps are open that no load in progress or acknowledgement explains.",
    }


def results(layer: Layer, consistencia: Session, outcome: Outcome | None) -> list[dg.AssetCheckResult]:
    """The result of each of `result_specs`, from the ledger of gaps and the layer's latest current run.

    `outcome` is the run that has just ended, if there is one. A run that is not current changes these results only by
    the gaps that it opens.
    """
    systems, counts = consistencia.systems, consistencia.gap_counts()
    gaps = [row for row in counts.open_by_group(layer.name) if row["abiertos"] > row["aceptados"]]
    all_are_sent = all(row["en_reproceso"] == row["abiertos"] - row["aceptados"] for row in gaps)
    advice = Advice(layer, consistencia.setup.prefix, all_are_sent)
    persistent = total(gaps, "persistentes")
    worst = [row for row in _worst_groups(layer, gaps) if row["persistentes"]]
    shown = gaps_metadata(systems, counts, [layer], "persistent") if persistent else None
    persistence = result(PERSISTENCE, persistent, advice.persistent_gaps(persistent), worst, shown=shown)

    current = current_findings(layer, systems, outcome)
    if current == "failed":
        failed = {name: result(name, 0, advice.last_run_failed(), passed=False) for name in _descriptions(layer)}
        if persistent:
            # Persistent gaps are known from the ledger, and the failure must not hide them.
            failed[PERSISTENCE] = persistence
        return list(failed.values())
    if current == "never run":
        # The gaps that a backfill or a spot check has opened are known all the same.
        known = [persistence, *_results_from_gaps_alone(layer, systems, advice, counts, gaps)]
        unknown = [name for name in _descriptions(layer) if all(name != check.check_name for check in known)]
        return [*known, *(result(name, 0, advice.never_run(), is_urgent=False, passed=False) for name in unknown)]
    findings, details = current
    # The findings of a run that has just ended lack the columns that name the run.
    summary = outcome.summary if outcome and findings is outcome.findings else findings.summary
    return [
        _open_gaps_result(layer, systems, advice, counts, gaps, findings),
        persistence,
        _mass_loss_result(layer, systems, advice, counts, gaps),
        *_extra_results(layer, systems, findings, summary, details, consistencia.setup.prefix),
    ]


def gaps_metadata(systems: Systems, counts: GapCounts, layers: Sequence[Layer], which: Which) -> Metadata:
    """What a failed check shows of those gaps of the layers. One query serves every check that has these `counts`."""
    return examples_metadata(systems, examples_of_gaps(systems, counts, layers, which))


def _open_gaps_result(
    layer: Layer, systems: Systems, advice: Advice, counts: GapCounts, gaps: Sequence[Row], findings: Findings
) -> dg.AssetCheckResult:
    """The result of the check that no gap is open. `gaps` has the counts of each group with an unacknowledged gap."""
    still_open, keyless_rows = total(gaps, "abiertos") - total(gaps, "aceptados"), findings.summary.get("no_key", 0)
    is_urgent = bool(total(gaps, "persistentes") or total(gaps, "en_masa"))
    text = advice.open_gaps(findings.found, still_open, keyless_rows, is_urgent=is_urgent)
    # The doubt says why some keys could not be judged. An invoice layer, the only kind with a `public_group_noun`,
    # reports that in an extra check of its own.
    doubt = None if layer.public_group_noun else findings.doubt
    examples = examples_of_gaps(systems, counts, [layer], "open") if still_open else Examples()
    if keyless_rows:
        key = ", ".join(json.loads(findings.summary["key_columns"]))
        examples = replace(examples, kinds=[*examples.kinds, {"kind": "no key", "keys": keyless_rows, "columns": key}])
    return result(
        layer.checks.gaps.name,
        still_open + keyless_rows,
        f"{doubt} {text}" if doubt else text,
        _worst_groups(layer, gaps),
        shown=examples_metadata(systems, examples),
        # This check only warns. When gaps are urgent, the check on persistence or on a mass loss turns the layer red.
        is_urgent=False,
        passed=not (still_open or keyless_rows or doubt),
    )


def _mass_loss_result(
    layer: Layer, systems: Systems, advice: Advice, counts: GapCounts, gaps: Sequence[Row]
) -> dg.AssetCheckResult:
    if not (count := total(gaps, "en_masa")):
        return result(_MASS_LOSS, 0, advice.mass_loss(0))
    shown = gaps_metadata(systems, counts, [layer], "unexplained")
    return result(_MASS_LOSS, count, advice.mass_loss(count), _worst_groups(layer, gaps), shown=shown)


def _extra_results(
    layer: Layer, systems: Systems, findings: Findings, summary: Row, details: Details, prefix: str
) -> Iterator[dg.AssetCheckResult]:
    """Yields the results of the checks that only this kind of layer has."""
    for check in layer.checks.extra:
        found = check.assess(findings, details, prefix)
        shown = examples_metadata(systems, check.examples(systems, findings, summary, details)) if found.count else None
        yield result(check.name, found.count, found.advice, found.worst, shown=shown, is_urgent=found.is_urgent)


def _results_from_gaps_alone(
    layer: Layer, systems: Systems, advice: Advice, counts: GapCounts, gaps: Sequence[Row]
) -> Iterator[dg.AssetCheckResult]:
    """For a layer with no current run: yields the result of each check that its open gaps are enough to fail."""
    still_open, of_a_mass_loss = total(gaps, "abiertos") - total(gaps, "aceptados"), total(gaps, "en_masa")
    if still_open:
        text = advice.open_gaps(0, still_open, 0, is_urgent=bool(total(gaps, "persistentes") or of_a_mass_loss))
        shown = gaps_metadata(systems, counts, [layer], "open")
        yield result(layer.checks.gaps.name, still_open, text, _worst_groups(layer, gaps), shown=shown, is_urgent=False)
    if of_a_mass_loss:
        yield _mass_loss_result(layer, systems, advice, counts, gaps)


def _worst_groups(layer: Layer, gaps: Sequence[Row]) -> list[Row]:
    """The counts by RFC for a check to show. Other groups are values from the user's data, and so are never shown."""
    if not layer.public_group_noun:
        return []
    return [{name: row[name] for name in ("rfc", "abiertos", "persistentes")} for row in gaps]


def result(
    name: str,
    count: int,
    advice: str,
    worst: Sequence[Row] = (),
    *,
    shown: Metadata | None = None,
    is_urgent: bool = True,
    passed: bool | None = None,
) -> dg.AssetCheckResult:
    """The result of a check that found `count` things wrong. It passes if that is zero, unless `passed` is given.

    `shown` says what those things are, as `examples_metadata` gives it. `worst` has counts by RFC or by source.
    """
    return dg.AssetCheckResult(
        check_name=name,
        passed=not count if passed is None else passed,
        severity=dg.AssetCheckSeverity.ERROR if is_urgent else dg.AssetCheckSeverity.WARN,
        description=advice,
        # The rows have counts and no times, so the time zone does not matter.
        metadata={**(shown or {}), "count": count, **table("worst", worst, "UTC")},
    )


@contextmanager
def preserved(layer: Layer, context: Context, consistencia: Session, run: Run | None) -> Iterator[None]:
    """Keeps the layer's checks as they were, if the block fails in a way that says nothing about the layer's present.

    Dagster shows every check of a failed run as failed. That is right for a current run, but not for a mistaken
    request, a backfill or a dry run. `run` is None while the run is being opened. A dry run is also tagged as one here,
    so that alerts ignore how it ends.
    """
    if run and run.dry_run:
        context.instance.add_run_tags(context.run.run_id, {PLAN_TAG: "true"})
    try:
        yield
    except ConsistenciaError as error:
        if isinstance(error, BadRequest) or (run and not run.represents_the_present):
            repeat_planned_checks(layer, context)
            # The checks of the layer's result are reported when the session ends.
            consistencia.note_a_change([] if isinstance(error, BadRequest) else [layer.name])
        raise


def log_results(layer: Layer, context: Context, check_results: Sequence[dg.AssetCheckResult]) -> None:
    """Reports these results of the layer's checks, for a Dagster run that will not reach the step that has them."""
    repeat_planned_checks(layer, context)
    for check_result in check_results:
        log_result(context, result_key(layer), check_result)


def repeat_planned_checks(layer: Layer, context: Context) -> None:
    """Reports the last result of some checks again, if this Dagster run planned them.

    They are the layer's rules, and the check that no layer has a persistent gap. A check that is planned and never run
    would show as skipped or failed.
    """
    keys = [dg.AssetCheckKey(findings_key(layer), rule.name) for rule in layer.checks.rules]
    for key in [*keys, dg.AssetCheckKey(PERSISTENT_KEY, PERSISTENCE)]:
        history = context.instance.event_log_storage.get_asset_check_execution_history(key, limit=10)
        is_planned = history and history[0].run_id == context.run.run_id and history[0].status.value == "PLANNED"
        evaluations = [execution.evaluation for execution in history if execution.status.value != "PLANNED"]
        if is_planned and evaluations:
            context.log_event(evaluations[0])  # type: ignore[arg-type]


def log_result(context: Context, asset: dg.AssetKey, check_result: dg.AssetCheckResult) -> None:
    """Reports the result of a check of that asset, from a step that the check does not belong to."""
    evaluation = dg.AssetCheckEvaluation(
        asset,
        str(check_result.check_name),
        check_result.passed,
        check_result.metadata,
        severity=check_result.severity,
        description=check_result.description,
    )
    context.log_event(evaluation)  # type: ignore[arg-type]
