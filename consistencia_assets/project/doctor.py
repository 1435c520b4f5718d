"""Everything that `doctor` tries for a project.

A check here is a function that tries one thing, and gives one line of the command's output. A *diagnostic* is a check
that a layer asks for, and a *diagnosis* is the result of a check.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from consistencia_assets.project.discovery.undeclared import diagnose_tables
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking import doctor
from consistencia_assets.tracking.layers.diagnostic import Diagnostic
from consistencia_assets.tracking.layers.layer import Layer


def examine(systems: Systems, project: Project, *, send_alert: bool = False) -> Iterator[doctor.Diagnosis]:
    """Tries each thing that a run of the project needs, and yields a diagnosis of each as it is ready.

    With `send_alert`, it also sends a test alert.
    """
    for subject, check in _checks(systems, project, send_alert):
        systems.progress(f"Checking {subject}", 0, None)
        yield doctor.diagnose(subject, check, systems.settings)


def _checks(systems: Systems, project: Project, send_alert: bool) -> Iterator[tuple[str, Callable[[], str]]]:
    """Yields the subject of each line and the function that checks it, in the order in which they are printed."""
    yield "free disk", partial(doctor.check_disk, systems)
    yield "report", partial(doctor.check_report, systems, project.layers)
    for diagnostic, layers in _merge_diagnostics(project.layers):
        yield diagnostic.subject, partial(diagnostic.check, systems, layers)
    # Each connection that feeds read gets a line, on its tables that have no feed.
    for connection, tables in project.fed_tables.items():
        yield connection, partial(diagnose_tables, systems, connection, tables, project.skip_tables)
    yield "alerts", partial(doctor.check_alerts, systems, send_alert)
    yield "heartbeat", partial(doctor.check_heartbeat, systems)


def _merge_diagnostics(layers: Sequence[Layer]) -> list[tuple[Diagnostic, list[Layer]]]:
    """Each of the layers' diagnostics once, with the layers that gave it, in the order in which they are printed."""
    layers_by_diagnostic = defaultdict(list)
    for layer in layers:
        for diagnostic in layer.diagnostics:
            layers_by_diagnostic[diagnostic].append(layer)
    in_order = sorted(layers_by_diagnostic, key=lambda diagnostic: diagnostic.position)
    return [(diagnostic, layers_by_diagnostic[diagnostic]) for diagnostic in in_order]
