"""What the UI loads in the folder of the API's demo. Its sensors and schedules are off."""

from consistencia_assets.core.settings import StateDirectorySettings, load
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo.bureau.project import bureau_configuration

_settings, _project = bureau_configuration(load(StateDirectorySettings).consistencia_home)

defs = definitions_of(Setup(_settings, _project, _project.connect), unattended=False)
