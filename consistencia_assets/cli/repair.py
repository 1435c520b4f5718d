"""`consistencia reprocess`, `reindex` and `verify`. What writes runs as a Dagster job; a plan loads no Dagster."""

import json
from collections.abc import Callable
from typing import Any

from consistencia_assets.cli.exit_codes import ALL_THERE, exit_code
from consistencia_assets.cli.printing import note, print_table, say
from consistencia_assets.cli.watching import configured, watched_systems
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import show
from consistencia_assets.invoices.ingestion.layer import INGESTION
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.invoices.repair.reindex import Reindexed, plan_reindex, rehearse
from consistencia_assets.invoices.repair.reprocess import Reprocessed, plan_only
from consistencia_assets.invoices.repair.scope import require_known
from consistencia_assets.project.project import Project
from consistencia_assets.project.reprocessing import choice_of
from consistencia_assets.tracking.layers.verify import Verified


def reprocess_command(publish: bool, **options: Any) -> None:
    settings, project = _with_invoices()
    choice = choice_of(project, **options)
    if choice.written_since:
        note(f"Only what was written since {show(choice.written_since)}.")
    with watched_systems(settings, project) as systems:
        require_known(systems, choice.layers, choice.rfcs)
        outcomes = [] if publish and not choice.ids else [plan_only(systems, choice)]
    if publish:
        _launch(settings, project, "reprocess", outcomes.append, publish=True, **options)
    _print_reprocessed(outcomes[-1])


def _launch(settings: Settings, project: Project, job: str, tell: Callable[[Any], None], **options: Any) -> None:
    from consistencia_assets.cli.launching import watched_launcher
    from consistencia_assets.defs.jobs.repair_jobs import ReindexConfig, ReprocessConfig, VerifyConfig

    config = {"reprocess": ReprocessConfig, "reindex": ReindexConfig, "verify": VerifyConfig}[job](**options)
    with watched_launcher(settings, project) as launcher:
        launcher.run_job(job, config, tell)


def _with_invoices() -> tuple[Settings, Project]:
    settings, project = configured()
    if not project.repairable:
        raise Refused(
            "This repairs invoices, and no invoice layer is in use that has a repair."
            " Mend the copy, then `consistencia verify`."
        )
    return settings, project


def _print_reprocessed(done: Reprocessed) -> None:
    for line in done.plan.lines():
        say(line)
    print_table("By RFC", done.plan.by_rfc)
    if done.sent:
        say(f"Sent {done.sent:,}. Sent is not repaired. Next: consistencia verify --wait", "bold")
    elif done.sent is None and done.plan.sample:
        say(f"A sample message: {json.dumps(done.plan.sample, ensure_ascii=False)}")
        say("Nothing was sent. Start the pipeline, then add --publish.", "bold")


def reindex_command(typed: list[str], verify: bool, apply: bool) -> int:
    rfcs, (settings, project) = typed_rfcs(typed), _with_invoices()
    if verify and apply:
        raise Refused("Give --verify first, and --apply once you have read what it says.")
    if verify:
        return _verify_documents(settings, project, rfcs)
    with watched_systems(settings, project) as systems:
        require_known(systems, [project.named(INGESTION.name)], rfcs)
        outcomes = [] if apply else [plan_reindex(systems, rfcs)]
    try:
        if apply:
            _launch(settings, project, "reindex", outcomes.append, rfcs=list(rfcs), apply=True)
    finally:  # The job fails if the index refused any document, and then the details matter most.
        for outcome in outcomes:
            _print_reindexed(outcome)
    return ALL_THERE


def _print_reindexed(done: Reindexed) -> None:
    print_table("Missing documents", done.plan, len(done.plan))
    print_table("Refused by the index", done.errors, len(done.errors))
    if not done.plan:
        say("These RFCs have no open ingestion gap for a missing document.", "bold")
    elif done.applied:
        say(f"Created {done.created:,}. {done.already_there:,} were there already, and were left alone.", "bold")
        if done.caveat:
            say(done.caveat, "bold")
    else:
        say("Nothing was written. Check with --verify, then add --apply.", "bold")


def _verify_documents(settings: Settings, project: Project, rfcs: tuple[str, ...]) -> int:
    with watched_systems(settings, project) as systems:
        rehearsal = rehearse(systems, rfcs)
    for rfc, compared in rehearsal.compared.items():
        differs = any(row["rfc"] == rfc for row in rehearsal.differences)
        verdict = f"{compared:,} document(s) compared, {'and they differ' if differs else 'with no difference'}"
        say(f"{rfc}: {verdict if compared else 'the index has no document of it to compare with'}.")
    print_table("Differences", rehearsal.differences, len(rehearsal.differences))
    return exit_code(missing=bool(rehearsal.differences))


def verify_command(wait: bool) -> int:
    settings, project = configured()
    outcomes: list[Verified] = []
    _launch(settings, project, "verify", outcomes.append, wait=wait)
    [done] = outcomes
    print_table("Passes", done.passes)
    print_table("Still open", done.still_open)
    say()
    for line in done.lines():
        say(line, "bold")
    return exit_code(missing=bool(done.open_gaps))
