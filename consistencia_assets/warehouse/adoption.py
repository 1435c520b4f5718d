"""OLD, and about to be deleted. Call `systems.report_dataset.adopt(schemas)` (warehouse/dataset.py)."""

from collections.abc import Iterable

from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.dataset import StoredTypes
from consistencia_assets.warehouse.interface import Column, Schema


def inspect(systems: Systems, schemas: Iterable[Schema]) -> dict[Schema, list[Column] | None]:
    return systems.report_dataset.inspect(schemas)


def adopt(systems: Systems, schemas: Iterable[Schema]) -> StoredTypes:
    return systems.report_dataset.adopt(schemas)
