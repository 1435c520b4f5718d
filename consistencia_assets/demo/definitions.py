"""What the demo's UI loads: the real definitions over the simulated systems, at the end of the demo's week."""

from consistencia_assets.core.settings import StateDirectorySettings, load
from consistencia_assets.defs.assets.partitions import run_dates
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo.week import END, FIRST_DAY
from consistencia_assets.demo.world import DemoWorld, demo_settings
from consistencia_assets.project.project import Project

_settings = demo_settings(load(StateDirectorySettings).consistencia_home, END)

_setup = Setup(_settings, Project(), lambda settings: DemoWorld.load(settings.consistencia_home).connect(settings))

defs = definitions_of(_setup, partitions=run_dates(_settings, _setup.project.timezone, FIRST_DAY), unattended=False)
