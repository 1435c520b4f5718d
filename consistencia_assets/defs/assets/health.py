"""The asset `health`, which tells at a glance whether anything needs a person.

A *source* here is an outside system or a connection. A source or a feed is *degraded* once it has failed DEGRADED_AT
runs in a row. A *doubt* is a sentence on why the counts cannot be trusted now, and a layer with none is *certified*.
*Urgent* here means that a person should act now, as for a persistent gap or a mass loss in any layer.

Its own step runs each hour, for what only time changes. defs/state/refresh.py reports it after every other change.
"""

from collections.abc import Callable, Sequence

import dagster as dg

from consistencia_assets.core.display import RESULT
from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.text import count_of
from consistencia_assets.defs.assets.keys import PERSISTENT_KEY, health_key, result_key, watermark_key
from consistencia_assets.defs.assets.steps import AssetOptions, Events
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.checks.advice import across_layers
from consistencia_assets.defs.display.acknowledged import acknowledged_metadata
from consistencia_assets.defs.display.health_rows import layer_rows, system_rows
from consistencia_assets.defs.display.metadata import Metadata, table
from consistencia_assets.defs.display.what_is_wrong import examples_metadata
from consistencia_assets.defs.display.wording import for_the_ui
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import STEP_TAG
from consistencia_assets.defs.state.dry_runs import DryRuns
from consistencia_assets.feeds.copy.notices import short_list
from consistencia_assets.feeds.examples import quarantined_files
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.health import (
    NOT_RUN,
    Health,
    Verdict,
    health_without_the_ledger,
    read_health,
    read_verdicts,
    verdicts_from,
)
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.tracking.runs.sources import DEGRADED_AT, with_shown_names

CERTIFIED_CHECK = "every_layer_certified"
_OPEN_CHECK, _DEGRADED_CHECK, _QUARANTINE_CHECK = "no_open_gap", "no_degraded_source", "no_quarantined_file"
_OTHER_CHECK = "no_other_urgent_check"

# The metadata of the asset, and the result of each of its checks.
HealthPage = tuple[Metadata, list[dg.AssetCheckResult]]


def health_asset(options: AssetOptions) -> dg.AssetsDefinition:
    """Builds the asset, downstream of the gaps and of every layer's watermark."""
    project, key = options.project, health_key(options.prefix)

    @dg.asset(
        key=key,
        deps=upstream_of_health(project),
        check_specs=[dg.AssetCheckSpec(name, asset=key, description=text) for name, text in _checks(project).items()],
        group_name="monitoring",
        op_tags={STEP_TAG: ""},
    )
    @guarded
    def health(context: dg.AssetExecutionContext, consistencia: dg.ResourceParam[Session]) -> Events:
        """Start here. It is red when something is urgent, and its checks say which layer, and what to do."""
        with consistencia.step(context):
            # Time alone may have changed the other pages too, as when an acknowledgement has run out.
            consistencia.note_a_change()
            found = read_health(consistencia.systems, project.layers)
            metadata, results = health_page(found, consistencia, context.instance)
        consistencia.closing_log.result("health", metadata, is_well=all(result.passed for result in results))
        yield dg.MaterializeResult(metadata=metadata)
        yield from results

    return health


def upstream_of_health(project: Project) -> list[dg.AssetKey]:
    # A feed has no watermark, because its result's own freshness says as much.
    watermarks = [
        watermark_key(layer) if layer.has_watermark else result_key(layer)
        for layer in project.layers
        if layer.covers_all_keys
    ]
    return [PERSISTENT_KEY, *watermarks]


def _checks(project: Project) -> dict[str, str]:
    """The description of each of the asset's checks, by its name."""
    descriptions = {
        _OPEN_CHECK: "No gap is open, unless acknowledged. It only warns, until one is persistent or of a mass loss.",
        CERTIFIED_CHECK: "No layer is stale or incomplete, and no layer's latest run or load has failed.",
        _DEGRADED_CHECK: f"No system or feed has failed {DEGRADED_AT} runs in a row.",
    }
    if any(feed.has_quarantine for feed in project.feeds):
        descriptions[_QUARANTINE_CHECK] = "No mailed file or row is in a quarantine, unless it is acknowledged."
    if any(layer.checks.extra for layer in project.layers):
        descriptions[_OTHER_CHECK] = "No other check of a layer is urgent, such as that on newly quarantined records."
    return descriptions


def health_page(found: Health, consistencia: Session, instance: dg.DagsterInstance) -> HealthPage:
    """What the asset shows of that reading. If a further query fails, only what that would add is left out."""
    prefix, timezone, layers = consistencia.setup.prefix, consistencia.settings.timezone, consistencia.project.layers
    try:
        verdicts, unread = read_verdicts(consistencia.systems, found, layers), None
    except (ConsistenciaError, OSError):
        verdicts = verdicts_from(found, layers)
        unread = f"The layers' other checks could not be read. Next: launch the job `{prefix}check_health`."
    names = _checks(consistencia.project)
    results = [_open_gaps_result(found, consistencia), _certified_result(found, prefix), _degraded_result(found)]
    if _QUARANTINE_CHECK in names:
        results.append(_quarantine_result(found, consistencia))
    if _OTHER_CHECK in names:
        results.append(_other_checks_result(verdicts))
    metadata = {
        RESULT: _summary(found, verdicts, results, DryRuns.of(instance, found).layers, unread),
        **table("2. Layers", layer_rows(verdicts), timezone, len(verdicts)),
        **_sources_table(found, timezone),
        **acknowledged_metadata(found.acknowledged, prefix, "4. Acknowledged"),
        "stale_layers": sum(layer.row()["stale"] for layer in found.layers),
        "open_gaps": sum(layer.open_gaps for layer in found.layers),
        "degraded_sources": sum(source.degraded for source in found.sources.values()),
    }
    return metadata, results


def page_without_the_ledgers(consistencia: Session) -> HealthPage:
    """What the asset shows when the warehouse cannot be read, so that an earlier "All is well" does not stand."""
    found = health_without_the_ledger(consistencia.settings, consistencia.project.layers)
    text = (
        "The ledgers in the warehouse cannot be read, so nothing is known. Urgent: a loss would not be seen."
        f" Next: `consistencia doctor` names the cause. Then launch the job `{consistencia.setup.prefix}check_health`."
    )
    results = [
        _degraded_result(found) if name == _DEGRADED_CHECK else checks.result(name, 0, text, passed=False)
        for name in _checks(consistencia.project)
    ]
    return {RESULT: text, **_sources_table(found, consistencia.settings.timezone)}, results


def _sources_table(found: Health, timezone: str) -> Metadata:
    return table("3. Sources", system_rows(found.sources), timezone, len(found.sources))


def _summary(
    found: Health,
    verdicts: Sequence[Verdict],
    results: list[dg.AssetCheckResult],
    with_dry_runs: Sequence[str],
    unread: str | None,
) -> str:
    """The asset's result in words. `with_dry_runs` names the layers in which a dry run has found differences."""
    faults = [str(check.description) for check in results if not check.passed]
    if warnings := _failed_checks(verdicts, are_urgent=False):
        faults.append(f"Only a warning: the check {short_list(warnings)}.")
    if too_large := [f"{len(one.too_large):,} in `{one.layer.name}`" for one in verdicts if one.too_large]:
        faults.append(f"RFCs are not checked, since too large for `max_requests`: {short_list(too_large)}.")
    if unread:
        faults.append(unread)
    unknown = []
    if with_dry_runs:
        names = short_list([f"`{name}`" for name in with_dry_runs])
        unknown.append(f"A dry run has found differences that no run has recorded yet, in {names}.")
    if not_run := [f"`{one.layer.name}`" for one in verdicts if one.state == NOT_RUN]:
        layers = count_of(len(not_run), "layer has", "layers have")
        unknown.append(f"{layers} had no current run: {short_list(not_run)}.")
    sentences = faults or ["Nothing recorded needs attention." if unknown else "All is well."]
    if acknowledged := sum(layer.acknowledged_gaps for layer in found.layers):
        sentences.append(f"{count_of(acknowledged, 'gap is', 'gaps are')} acknowledged.")
    if files := sum(request.covered.files for request in found.acknowledged):
        sentences.append(f"{count_of(files, 'quarantined file is', 'quarantined files are')} acknowledged.")
    return " ".join([*sentences, *unknown])


def _failed_checks(verdicts: Sequence[Verdict], *, are_urgent: bool) -> list[str]:
    return [
        f"`{check.name}` of `{verdict.layer.name}`"
        for verdict in verdicts
        for check in verdict.failed_checks
        if check.is_urgent == are_urgent
    ]


def _other_checks_result(verdicts: Sequence[Verdict]) -> dg.AssetCheckResult:
    text = "No other check is known to be urgent."
    if urgent := _failed_checks(verdicts, are_urgent=True):
        text = f"Urgent, and with the next step on its own page: the check {short_list(urgent)}."
    return checks.result(_OTHER_CHECK, len(urgent), text)


def _if_readable(examples: Callable[[], Metadata]) -> Metadata | None:
    """A check must fail even if its examples cannot be read."""
    try:
        return examples()
    except (ConsistenciaError, OSError):
        return None


def _open_gaps_result(found: Health, consistencia: Session) -> dg.AssetCheckResult:
    """The result of the check on open gaps. Rows with no key fail it too, as they fail their layer's own check."""
    still_open = {health.layer.name: health.open_gaps - health.acknowledged_gaps for health in found.layers}
    is_urgent = any(health.has_urgent_gaps for health in found.layers)
    text = across_layers(still_open, "open", is_urgent=is_urgent, prefix=consistencia.setup.prefix)
    keyless = {health.layer.name: rows for health in found.layers if (rows := health.summary.get("no_key"))}
    if keyless:
        where = ", ".join(f"{rows:,} in `{layer}`" for layer, rows in keyless.items())
        text += f" Rows have no key, and cannot be compared: {where}. That layer's own check says what to do."
    with_gaps = [health.layer for health in found.layers if still_open[health.layer.name]]
    shown = None
    if with_gaps:
        shown = _if_readable(lambda: checks.gaps_metadata(consistencia.systems, found.gaps, with_gaps, "open"))
    count = sum(still_open.values()) + sum(keyless.values())
    return checks.result(_OPEN_CHECK, count, text, shown=shown, is_urgent=is_urgent)


def _certified_result(found: Health, prefix: str) -> dg.AssetCheckResult:
    in_doubt = [f"`{prefix}{health.layer.name}`" for health in found.layers if health.doubt]
    text = "Every layer that has run is certified."
    if found.doubt:
        text = f"{for_the_ui(found.doubt, prefix)} Urgent: a loss would not be seen."
        if in_doubt:
            text += f" Next: launch the job {', '.join(in_doubt)}, and see that its schedule is on."
    return checks.result(CERTIFIED_CHECK, len(in_doubt), text, passed=not found.doubt)


def _degraded_result(found: Health) -> dg.AssetCheckResult:
    degraded: list[str] = [name for name, source in with_shown_names(found.sources).items() if source.degraded]
    # A feed, which is a layer that writes its own copy, can be degraded too.
    degraded += [health.layer.name for health in found.layers if health.degraded and health.layer.writes_its_copy]
    text = "Nothing is degraded."
    if degraded:
        text = (
            f"{', '.join(degraded)} failed {DEGRADED_AT} or more runs in a row. Urgent: what needs it is not being"
            " checked. Next: `consistencia doctor` names the cause."
        )
    return checks.result(_DEGRADED_CHECK, len(degraded), text)


def _quarantine_result(found: Health, consistencia: Session) -> dg.AssetCheckResult:
    systems, prefix = consistencia.systems, consistencia.setup.prefix
    records = {feed: total(files, "records") for feed, files in found.quarantine.items()}
    text, shown = "Nothing is in a quarantine, unless it is acknowledged.", None
    if records:
        where = ", ".join(f"{count:,} in `{feed}`" for feed, count in records.items())
        text = (
            f"Mailed files or rows are in a quarantine: {where}. Urgent: the copy lacks them. Next: ask for"
            f" corrected files, or launch the job `{prefix}ack` with a file's id in `record_keys`."
        )
        shown = _if_readable(lambda: examples_metadata(systems, quarantined_files(systems, found.quarantine)))
    return checks.result(_QUARANTINE_CHECK, sum(records.values()), text, shown=shown)
