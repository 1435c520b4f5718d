"""The faults, a module for each kind."""

from consistencia_assets_tests.faults.kinds import alerting, bad_replies, kept_listing, machine, paging, wrong_answers
from consistencia_assets_tests.faults.kinds.fault import FAULTS, LAYERS

__all__ = ["FAULTS", "LAYERS", "alerting", "bad_replies", "kept_listing", "machine", "paging", "wrong_answers"]
