"""Views in the report."""

from consistencia_assets.store.work import WorkArea
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.warehouse.interface import Schema


def create_view(work: WorkArea, schema: Schema, text: str) -> None:
    work.systems.warehouse.create_view(in_report(work.systems.settings, schema), schema, work.bind(schema.name, text))
