"""The values that the indices have, and how each of them is read."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout, has_values
from consistencia_assets.invoices.values.columns import SideColumns, wanted
from consistencia_assets.systems import side
from consistencia_assets.systems.elasticsearch.cluster import Cluster
from consistencia_assets.systems.elasticsearch.fields import NUMBERS, Field, TimeField, value_field


def with_values(
    cluster: Cluster, layout: Layout, settings: Settings, source: SideColumns
) -> tuple[Layout, SideColumns]:
    """A layout whose documents come with those of the source's columns that every index of invoices has."""
    names = {name: column for name, column in wanted(settings).items() if column in source.fields}
    own = [layout.mapped[name] for name in layout.own_indices if not layout.mapped[name].is_empty]
    readable = {name: _readable(one, names) for name, one in layout.mapped.items()}
    shown = {one.index.name: has_values(cluster, one.index, list(readable[one.index.name].values())) for one in own}
    fields = []
    for name, column in names.items():
        of_each = [readable[one.index.name].get(column) for one in own]
        lacking = [
            one.index.name
            for one, field in zip(own, of_each, strict=True)
            if not (field and (field.type or column in shown[one.index.name]))
        ]
        if lacking and settings.compare_columns:
            raise Refused(f"The index {lacking[0]} has no field {name} with one value, which COMPARE_COLUMNS names.")
        # A template may map a field that the pipeline does not write.
        if not lacking and (settings.compare_columns or not own or any(column in seen for seen in shown.values())):
            fields.append(_as_compared(name, list(filter(None, of_each))))
    target = SideColumns.among(settings, "the index", fields)
    mapped = {
        name: replace(one, values=tuple(field for column, field in readable[name].items() if column in target.fields))
        for name, one in layout.mapped.items()
    }
    return replace(layout, mapped=mapped, value_columns=target.columns), target


def _readable(one: InvoiceIndex, names: Mapping[str, str]) -> dict[str, Field]:
    fields = {}
    for name, column in names.items():
        with suppress(SystemFault):  # An object, or a field that is kept nowhere.
            if not (field := value_field(one.index, name)).is_absent:
                fields[column] = replace(field, name=column, is_value=True)
    return fields


def _as_compared(name: str, fields: list[Field]) -> side.Field:
    """Times are compared to the second, since the sinks keep different fractions."""
    kind: side.Kind = "text"
    if fields and all(field.type in NUMBERS for field in fields):
        kind = "decimal"
    elif fields and all(isinstance(field, TimeField) for field in fields):
        kind = "timestamp"
    return side.Field(name, kind, " or ".join(sorted({field.type or "unmapped" for field in fields})), digits=0)
