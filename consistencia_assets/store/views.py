"""Views in the report."""

import re
from dataclasses import replace

from sqlglot import exp

from consistencia_assets.connectors.warehouse.interface import Schema
from consistencia_assets.store.ledgers import in_report
from consistencia_assets.store.work import WorkArea


def create_view(work: WorkArea, schema: Schema, text: str) -> None:
    """A view takes no parameters, so their present values are written into it as literals."""
    query = work.bind(schema.name, text)
    inlined = re.sub(r"@(\w+)", lambda name: exp.convert(query.parameters[name[1]]).sql("bigquery"), query.text)
    table = in_report(work.systems.settings, schema)
    work.systems.warehouse.create_view(table, schema, replace(query, text=inlined, parameters={}))
