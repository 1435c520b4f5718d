"""The commands `reprocess`, `reindex` and `verify`.

Whatever writes runs as a Dagster job, so that it shows in the UI. A plan runs directly, and so loads no Dagster.
"""

from collections.abc import Callable
from typing import Any

from consistencia_assets.cli.exit_codes import ALL_THERE, exit_code
from consistencia_assets.cli.printing import note, print_table, say
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.english import in_english
from consistencia_assets.core.errors import ConsistenciaError, Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import show
from consistencia_assets.invoices.ingestion.layer import INGESTION
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.invoices.repair.reindex import Rehearsal, Reindexed, plan_reindex, rehearse
from consistencia_assets.project.project import Project
from consistencia_assets.project.reprocessing import choice_of
from consistencia_assets.systems.exact_json import json_text
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.tracking.layers.verify import Verified
from consistencia_assets.tracking.repair.repair import Repair, Reprocessed


def reprocess_command(publish: bool, **options: Any) -> None:
    """Prints the plan, or with `publish` sends it. `options` are the command's others, which choose what to send."""
    settings, project = _configured_for_repair()
    choice = choice_of(project, **options)
    if choice.written_since:
        note(f"Only what was written since {show(choice.written_since, settings.timezone)}.")
    with watched_systems(settings, project) as systems:
        repair = Repair(systems, project.layers)
        # Even with `publish`, a mistyped name is refused here, before a job is launched. Only making a plan shows
        # whether an id is known, so one is made if there are ids.
        if publish and not options["ids"]:
            repair.require_known(choice)
            results = []
        else:
            results = [repair.plan(choice, for_the_terminal=not publish)]
    if publish:
        try:
            _run_job(settings, project, "reprocess", results.append, publish=True, **options)
        except ConsistenciaError:
            # One pipeline may have failed after the others were sent their messages.
            for result in (result for result in results if result.sent):
                _print_reprocessed(result, settings.timezone)
            raise
    _print_reprocessed(results[-1], settings.timezone)


def reindex_command(typed: list[str], verify: bool, apply: bool) -> int:
    """Prints the plan for the `typed` RFCs, or with `apply` creates the documents. It returns the exit code.

    With `verify` it rehearses: it builds some documents that the index has already, and compares them with those.
    """
    rfcs = typed_rfcs(typed)
    settings, project = load_configuration()
    if not any(layer.name == INGESTION.name for layer in project.invoice_layers):
        raise Refused("This writes invoices to their index, and the layer ingestion is not in use.")
    if verify and apply:
        raise Refused("Give --verify first, and --apply once you have read what it says.")
    if verify:
        with watched_systems(settings, project) as systems:
            rehearsal = rehearse(systems, rfcs)
        _print_rehearsal(rehearsal, settings.timezone)
        return exit_code(missing=bool(rehearsal.differences))
    with watched_systems(settings, project) as systems:
        require_known_groups(systems, [project.named(INGESTION.name)], rfcs)
        results = [] if apply else [plan_reindex(systems, rfcs)]
    try:
        if apply:
            _run_job(settings, project, "reindex", results.append, rfcs=list(rfcs), apply=True)
    finally:
        # The job fails if the index refused any document, and that is when the details matter most.
        for result in results:
            _print_reindexed(result, settings.timezone)
    return ALL_THERE


def verify_command(wait: bool) -> int:
    """Looks up the open gaps, closes those that are repaired, and prints what is left. Returns the exit code."""
    settings, project = load_configuration()
    results: list[Verified] = []
    _run_job(settings, project, "verify", results.append, wait=wait)
    [verified] = results
    # A pass is one run of `reprocess`. Its row counts the messages that it sent, and those that have arrived.
    print_table("Passes", verified.passes, settings.timezone)
    still_open = [in_english(row, "rfc" if project.invoice_layers else "group") for row in verified.still_open]
    print_table("Still open", still_open, settings.timezone)
    say()
    for line in verified.lines():
        say(line, "bold")
    return exit_code(missing=bool(verified.open_gaps or verified.quarantine or verified.rows_without_a_key))


def _configured_for_repair() -> tuple[Settings, Project]:
    """The settings and the project. Raises unless some layer of the project has a repair."""
    settings, project = load_configuration()
    if not project.repairable:
        raise Refused(
            "No layer or comparison here has a repair. Give a comparison `repair` in consistencia.yaml, or mend the"
            " copy and then run `consistencia verify`."
        )
    return settings, project


def _run_job(settings: Settings, project: Project, job: str, on_result: Callable[[Any], None], **options: Any) -> None:
    """Runs the named Dagster job with the options as its config. The job passes its result to `on_result`."""
    # Dagster is slow to import, and a plan does not need it.
    from consistencia_assets.cli.launching import watched_launcher
    from consistencia_assets.defs.jobs.repair_jobs import ReindexConfig, VerifyConfig, reprocess_config

    kinds: dict[str, Any] = {"reprocess": reprocess_config(project), "reindex": ReindexConfig, "verify": VerifyConfig}
    kind = kinds[job]
    # A project without invoices has no fields for them, and there --rfc is only another name of --group.
    if "rfcs" not in kind.model_fields and "groups" in options:
        options["groups"] = [*options["rfcs"], *options["groups"]]
    config = kind(**{name: value for name, value in options.items() if name in kind.model_fields})
    with watched_launcher(settings, project) as launcher:
        launcher.run_job(job, config, on_result)


def _print_reprocessed(result: Reprocessed, timezone: str) -> None:
    """Prints the plan, and how many messages were sent. `sent` is None if the repair was only planned."""
    for line in result.plan.lines():
        say(line)
    heading = "rfc" if result.plan.group_noun == "RFC" else "group"
    rows = [{"layer": row["layer"], heading: row["rfc"], "messages": row["messages"]} for row in result.plan.by_group]
    print_table(f"By {result.plan.group_noun}", rows, timezone)
    if result.sent:
        say(f"Sent {result.sent:,}. Sent is not repaired. Next: consistencia verify --wait", "bold")
    elif result.sent is None and result.plan.messages:
        if result.plan.sample:
            say(f"A sample message: {json_text(result.plan.sample)}")
        say("Nothing was sent. Start the pipeline, then add --publish.", "bold")


def _print_reindexed(result: Reindexed, timezone: str) -> None:
    print_table("Missing documents", result.plan, timezone, len(result.plan))
    print_table("Refused by the index", result.errors, timezone, len(result.errors))
    if not result.plan:
        say("These RFCs have no open ingestion gap for a missing document.", "bold")
    elif result.applied:
        say(f"Created {result.created:,}. {result.already_there:,} were there already, and were left alone.", "bold")
        if result.caveat:
            say(result.caveat, "bold")
    else:
        say("Nothing was written. Check with --verify, then add --apply.", "bold")


def _print_rehearsal(rehearsal: Rehearsal, timezone: str) -> None:
    for rfc, compared in rehearsal.compared.items():
        if not compared:
            say(f"{rfc}: the index has no document of it to compare with.")
        elif any(row["rfc"] == rfc for row in rehearsal.differences):
            say(f"{rfc}: {count_of(compared, 'document')} compared, and they differ.")
        else:
            say(f"{rfc}: {count_of(compared, 'document')} compared, with no difference.")
    print_table("Differences", rehearsal.differences, timezone, len(rehearsal.differences))
