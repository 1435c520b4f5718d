"""The command `doctor`, which tries the settings, the declaration, each system and the Dagster instance."""

from functools import partial

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import say
from consistencia_assets.cli.watching import announced_demo, watched_systems
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings, load_leniently
from consistencia_assets.defs.commands.instance import check_instance
from consistencia_assets.project.doctor import examine
from consistencia_assets.project.loading import load_project
from consistencia_assets.tracking.doctor import Diagnosis, diagnose

_STYLES = {"ok": "green", "warning": "yellow", "FAILED": "bold red"}


def doctor_command(send_alert: bool) -> int:
    """Prints a line for each thing that it tries, and returns the exit code. A bad setting does not stop the rest."""
    demo = announced_demo()
    settings, complaints = (demo[0], []) if demo else load_leniently(Settings)
    diagnoses = [Diagnosis("settings", "FAILED", f"{complaint}.") for complaint in complaints]
    diagnoses = diagnoses or [Diagnosis("settings", "ok", "Each is well formed.")]
    # A bad value has been replaced by its default. `settings` is None only if settings contradict each other.
    if settings:
        try:
            project = demo[1] if demo else load_project(settings)
        except Refused as error:
            diagnoses.append(Diagnosis("declaration", "FAILED", str(error)))
        else:
            with watched_systems(settings, project) as systems:
                diagnoses += examine(systems, project, send_alert=send_alert)
        diagnoses.append(diagnose("Dagster", partial(check_instance, settings), settings))
    for found in diagnoses:
        say(f"{found.verdict:<8} {found.subject:<14} {found.text}", _STYLES[found.verdict])
    return exit_code(missing=False, in_doubt=any(found.verdict == "FAILED" for found in diagnoses))
