"""`consistencia status`."""

from collections.abc import Mapping

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import complain, print_json, print_table
from consistencia_assets.cli.watching import watched_systems
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.errors import System, SystemFault
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.defs.history import sources_health, watermarks
from consistencia_assets.defs.instance import open_instance
from consistencia_assets.monitoring.dashboards import refresh_dashboards
from consistencia_assets.monitoring.health import LayerHealth, layers_health


def status_command(as_json: bool) -> int:
    settings = load(Settings)
    with open_instance(settings) as instance, watched_systems(settings) as systems:
        sources = {name: source.row() for name, source in sources_health(instance).items()}
        try:
            layers = layers_health(systems, watermarks(instance))
            doubt = _doubt(layers, sources)
            if not settings.gcp_project_id:  # Where a rehearsal may have moved the clock.
                refresh_dashboards(systems)
        except SystemFault as fault:  # The sources' health is then what matters most.
            layers, doubt = [], str(fault)

    if as_json:
        by_name = {one.layer.name: {**one.summary, "open_gaps": one.open_gaps, "stale": one.stale} for one in layers}
        print_json({"layers": by_name, "sources": sources})
    else:
        print_table("Layers", [layer.row() for layer in layers])
        print_table("Sources", [{"source": name, **source} for name, source in sources.items()])
    if doubt:
        complain(doubt)
    return exit_code(missing=any(layer.open_gaps for layer in layers), in_doubt=bool(doubt))


def _doubt(layers: list[LayerHealth], sources: Mapping[System, Row]) -> str | None:
    if not any(one.summary and one.layer.timing.daily_at for one in layers):
        return "No current run has been published, so nothing is known. Start with `consistencia run ingestion`."
    reasons = [
        f"{one.layer.name} is stale." if one.stale else f"The last run of {one.layer.name} could not compare every RFC."
        for one in layers
        if one.in_doubt
    ]
    # A layer that has failed from its first run has published nothing that could go stale.
    silent = [name for name, source in sources.items() if source["degraded"] and not source["last_success_at"]]
    reasons += [f"Every run that needed {name} has failed." for name in silent]
    return " ".join(reasons) or None
