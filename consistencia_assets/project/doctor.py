"""Everything that `doctor` tries for a project."""

from collections.abc import Callable, Iterator
from functools import partial

from consistencia_assets.invoices.doctor import diagnostics as of_invoices
from consistencia_assets.project.discovery.undeclared import diagnose_tables
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking import doctor


def examine(systems: Systems, project: Project, *, send_alert: bool = False) -> Iterator[doctor.Diagnosis]:
    """Tries each thing that a run of the project needs, and yields a diagnosis of each as it is ready.

    With `send_alert`, it also sends a test alert.
    """
    diagnostics: list[tuple[str, Callable[[Systems], str]]] = [
        ("free disk", doctor.check_disk),
        ("report", partial(doctor.check_report, layers=project.layers)),
        *of_invoices(project.invoice_layers).items(),
        *((layer.name, partial(doctor.check_comparison, layer=layer)) for layer in project.declared),
        *(
            (name, partial(diagnose_tables, connection=name, fed_tables=tables, skip_tables=project.skip_tables))
            for name, tables in project.fed_tables.items()
        ),
        ("alerts", partial(doctor.check_alerts, send=send_alert)),
        ("heartbeat", doctor.check_heartbeat),
    ]
    for subject, diagnostic in diagnostics:
        systems.progress(f"Checking {subject}", 0, None)
        yield doctor.diagnose(subject, partial(diagnostic, systems), systems.settings)
