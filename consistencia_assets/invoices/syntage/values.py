"""An invoice's values, as Syntage gives them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

import orjson

from consistencia_assets.systems.side import Field
from consistencia_assets.systems.syntage.collection import Member
from consistencia_assets.systems.syntage.times import parse_moment
from consistencia_assets.warehouse.interface import Column, Row, Schema

_AMOUNTS = ("total", "subtotal", "tax", "discount", "paidAmount", "dueAmount")
_CHANGES = ("createdAt", "updatedAt", "canceledAt")
DOCUMENTED = {name.lower(): name for name in (*_AMOUNTS, *_CHANGES, "currency", "status", "type", "issuedAt")}


@dataclass(frozen=True)
class Asked:
    # For each name, in lower case, its column in the work tables.
    names: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[Column, ...]:
        values = (Column(column, "STRING") for column in self.names.values())
        return (Column("updatedat", "TIMESTAMP", "When Syntage last changed it."), *values) if self.names else ()

    def added_to(self, schema: Schema) -> Schema:
        return replace(schema, columns=(*schema.columns, *self.columns))

    def properties(self, *others: str) -> dict[str, list[str]]:
        """The query that trims a reply. It takes exact spellings, so an undocumented name needs the whole reply."""
        if not self.names.keys() <= DOCUMENTED.keys():
            return {}
        values = [*_CHANGES, *map(DOCUMENTED.__getitem__, self.names)] if self.names else []
        return {"properties[]": list(dict.fromkeys([*others, *values]))}

    def of(self, invoice: Member) -> Row:
        """As `columns`."""
        if not self.names:
            return {}
        fields = {name.lower(): value for name, value in invoice.items()}
        changes: list[datetime] = list(
            filter(None, (parse_moment(at) for name in _CHANGES if (at := invoice.get(name))))
        )
        values = {column: _text(fields.get(name)) for name, column in self.names.items()}
        return {"updatedat": max(changes, default=None), **values}


def as_field(name: str) -> Field:
    """Times are compared to the second, since Syntage spells some without a fraction."""
    is_amount = DOCUMENTED.get(name) in _AMOUNTS
    return Field(name, "decimal" if is_amount else "text", "a number" if is_amount else "text", digits=0)


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
