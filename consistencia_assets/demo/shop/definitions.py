"""What the shop's UI loads. Its sensors and schedules are off, so the drift stays until a person runs the proof."""

from consistencia_assets.core.settings import StateDirectorySettings, load
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.demo.shop.project import shop_setup

defs = definitions_of(shop_setup(load(StateDirectorySettings).consistencia_home), unattended=False)
