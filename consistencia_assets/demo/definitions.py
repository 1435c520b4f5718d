"""What the demo's UI loads: the real definitions over the simulated systems, at the end of the demo's week."""

from consistencia_assets.core.settings import StateDirectorySettings, load
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo.world import week_configuration

_settings, _project = week_configuration(load(StateDirectorySettings).consistencia_home)

defs = definitions_of(Setup(_settings, _project, _project.connect), unattended=False)
