"""The module that Dagster loads when consistencia is a code location of its own. Loading it connects to nothing."""

from consistencia_assets.core.settings import Settings, load
from consistencia_assets.defs.assets.partitions import noted_first_days
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.project.loading import load_project

_settings = load(Settings)
_project = load_project(_settings)

defs = definitions_of(Setup(_settings, _project, _project.connect), first_days=noted_first_days(_settings, _project))
