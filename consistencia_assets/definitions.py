"""What Dagster loads. Loading it connects to nothing."""

from consistencia_assets.core.settings import Settings, load
from consistencia_assets.defs.build import build_definitions

defs = build_definitions(load(Settings))
