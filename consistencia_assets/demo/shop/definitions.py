"""What the shop's UI loads. Its sensors and schedules are off, so the drift stays until a person runs the proof."""

from consistencia_assets.core.settings import StateDirectorySettings, load
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo.shop.project import shop_configuration

_settings, _project = shop_configuration(load(StateDirectorySettings).consistencia_home)

defs = definitions_of(Setup(_settings, _project, _project.connect), unattended=False)
