"""The faults, a module for each kind. Importing a module registers its faults."""

from consistencia_assets_tests.faults.kinds import (  # noqa: F401
    alerting,
    bad_replies,
    changed_sources,
    digests,
    hidden_losses,
    kept_listing,
    machine,
    mail,
    paging,
    unattended,
    wrong_answers,
)
from consistencia_assets_tests.faults.kinds.fault import FAULTS, LAYERS

__all__ = ["FAULTS", "LAYERS"]
