"""Finds which of an invoice's values, such as its total or its status, the indices have, and how to read each."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout
from consistencia_assets.invoices.values.columns import SideColumns, wanted
from consistencia_assets.systems import side
from consistencia_assets.systems.elasticsearch.cluster import Cluster
from consistencia_assets.systems.elasticsearch.fields import NUMBERS, Field, TimeField, value_field
from consistencia_assets.systems.elasticsearch.sampling import filled_fields


def with_values(
    cluster: Cluster, layout: Layout, settings: Settings, source: SideColumns
) -> tuple[Layout, SideColumns]:
    """Chooses the values to compare: those of the source's columns that every index of invoices also has.

    It returns a layout whose documents are read with those values, and the same values as the columns of the target. It
    raises if an index lacks a column that COMPARE_COLUMNS names.
    """
    # A value has a name, such as total, and a column in the work tables, such as v1.
    names = {name: column for name, column in wanted(settings).items() if column in source.fields}
    # `layout.mapped` describes each index that is read. `own_indices` are those in which invoices belong: the shared
    # one too, and not only those of single RFCs.
    own = [layout.mapped[name] for name in layout.own_indices if not layout.mapped[name].is_empty]
    readable = {name: _readable_fields(one, names) for name, one in layout.mapped.items()}
    filled = {
        mapped_index.index.name: filled_fields(
            cluster, mapped_index.index, list(readable[mapped_index.index.name].values())
        )
        for mapped_index in own
    }
    fields = []
    for name, column in names.items():
        of_each = [readable[mapped_index.index.name].get(column) for mapped_index in own]
        # An index has the field if it maps it, which gives it a `type`, or if a document stores it without a mapping.
        lacking = [
            one.index.name
            for one, field in zip(own, of_each, strict=True)
            if not (field and (field.type or column in filled[one.index.name]))
        ]
        if lacking and settings.compare_columns:
            raise Refused(f"The index {lacking[0]} has no field {name} with one value, which COMPARE_COLUMNS names.")
        # An index template may map a field that the pipeline does not write. Unless the user has named the column, it
        # is compared only if some document has a value, or if there are no documents yet.
        if not lacking and (settings.compare_columns or not own or any(column in seen for seen in filled.values())):
            fields.append(_as_compared(name, list(filter(None, of_each))))
    target = SideColumns.among(settings, "the index", fields)
    mapped = {
        name: replace(one, values=tuple(field for column, field in readable[name].items() if column in target.fields))
        for name, one in layout.mapped.items()
    }
    return replace(layout, mapped=mapped, value_columns=target.columns), target


def _readable_fields(one: InvoiceIndex, names: Mapping[str, str]) -> dict[str, Field]:
    """The values that can be read from the index, by their column. `names` maps each field's name to its column."""
    fields = {}
    for name, column in names.items():
        with suppress(SystemFault):  # The field is an object, or is in neither `_source` nor doc values.
            if not (field := value_field(one.index, name)).is_absent:
                fields[column] = replace(field, name=column, is_value=True)
    return fields


def _as_compared(name: str, fields: list[Field]) -> side.Field:
    """Describes a value for the comparison, given its field in each index.

    Times are compared to the second (`digits=0`), because the systems that store invoices keep different fractions.
    """
    kind: side.Kind = "text"
    if fields and all(field.type in NUMBERS for field in fields):
        kind = "decimal"
    elif fields and all(isinstance(field, TimeField) for field in fields):
        kind = "timestamp"
    return side.Field(name, kind, " or ".join(sorted({field.type or "unmapped" for field in fields})), digits=0)
