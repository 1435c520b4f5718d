"""How to ask Syntage for an invoice's values, such as its total and its status, and how to read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime

import orjson

from consistencia_assets.systems.api.listing import Member
from consistencia_assets.systems.api.times import parse_moment
from consistencia_assets.systems.side import Field
from consistencia_assets.warehouse.interface import Column, Row, Schema

_AMOUNTS = ("total", "subtotal", "tax", "discount", "paidAmount", "dueAmount")
_CHANGE_TIMES = ("createdAt", "updatedAt", "canceledAt")
# The fields that Syntage documents, from their name in lower case to their exact name.
DOCUMENTED = {name.lower(): name for name in (*_AMOUNTS, *_CHANGE_TIMES, "currency", "status", "type", "issuedAt")}


@dataclass(frozen=True)
class RequestedValues:
    """The values that a run wants of each invoice, besides its keys and dates. There may be none."""

    # For the name of each value in lower case, the name of its column in the work tables.
    names: Mapping[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns for a work table: `updatedat` and one for each value, or none if no value is wanted."""
        values = (Column(column, "STRING") for column in self.names.values())
        return (Column("updatedat", "TIMESTAMP", "When Syntage last changed it."), *values) if self.names else ()

    def added_to(self, schema: Schema) -> Schema:
        """The schema with `columns` at its end."""
        return replace(schema, columns=(*schema.columns, *self.columns))

    def properties(self, *others: str) -> dict[str, list[str]]:
        """The query parameters that trim a reply to these values, and to the fields named in `others`.

        The API takes only exact names, and we know those only for the documented fields. For any other value there are
        no parameters, and the complete invoice is fetched.
        """
        if not self.names.keys() <= DOCUMENTED.keys():
            return {}
        values = [*_CHANGE_TIMES, *map(DOCUMENTED.__getitem__, self.names)] if self.names else []
        return {"properties[]": list(dict.fromkeys([*others, *values]))}

    def read_from(self, invoice: Member) -> Row:
        """The values of one invoice, as a row of `columns`. `updatedat` is the latest of its times of change."""
        if not self.names:
            return {}
        fields = {name.lower(): value for name, value in invoice.items()}
        changes: list[datetime] = list(
            filter(None, (parse_moment(at) for name in _CHANGE_TIMES if (at := invoice.get(name))))
        )
        values = {column: _as_text(fields.get(name)) for name, column in self.names.items()}
        return {"updatedat": max(changes, default=None), **values}


def as_field(name: str) -> Field:
    """Describes one of Syntage's values for the comparison.

    Every value but an amount is text. Where that text is a time, `digits=0` has it compared to the second, since some
    of Syntage's times have no fraction.
    """
    is_amount = DOCUMENTED.get(name) in _AMOUNTS
    return Field(name, "decimal" if is_amount else "text", "a number" if is_amount else "text", digits=0)


def _as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
