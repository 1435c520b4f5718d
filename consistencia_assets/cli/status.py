"""`consistencia status`."""

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import complain, print_json, print_table
from consistencia_assets.cli.watching import configured, watched_systems
from consistencia_assets.compare.layer import gaps_of
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.invoices.items.rotating import RotatingItems
from consistencia_assets.monitoring.dashboards import follow_the_clock
from consistencia_assets.monitoring.health import health_without_the_ledger, read_health


def status_command(as_json: bool) -> int:
    settings, project = configured()
    with watched_systems(settings, project) as systems:
        try:
            health = read_health(systems, project.layers)
            doubt = health.doubt
            acknowledged = gaps_of(systems, project.layers).acknowledgements()
            rotating = [one for one in project.layers if isinstance(one, RotatingItems)]
            too_large = [{"layer": one.name, "rfc": rfc} for one in rotating for rfc in one.too_large(systems)]
            follow_the_clock(systems, project.layers)
        except SystemFault as fault:  # The sources' health is then what matters most.
            health, doubt, acknowledged = health_without_the_ledger(settings, project.layers), str(fault), []
            too_large = []

    sources = {name: source.row() for name, source in health.sources.items()}
    if as_json:
        layers = {one.layer.name: {**one.summary, **one.row()} for one in health.layers}
        print_json({"layers": layers, "sources": sources, "acknowledged": acknowledged})
    else:
        print_table("Layers", [layer.row() for layer in health.layers])
        print_table("Sources", [{"source": name, **source} for name, source in sources.items()])
        print_table("Acknowledged", acknowledged, 50)
        print_table("Not checked, since they are too large for max_requests in consistencia.yaml", too_large, 50)
    if doubt:
        complain(doubt)
    return exit_code(missing=any(layer.has_findings for layer in health.layers), in_doubt=bool(doubt))
