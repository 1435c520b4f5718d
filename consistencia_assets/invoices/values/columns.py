"""Which of an invoice's values, such as its total, are compared.

The *wanted* columns are those that COMPARE_COLUMNS names, or some default ones if it is not set. In the work tables
they are called v0, v1 and so on, by their position in that list.
"""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.values import rule_for
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.side import Field
from consistencia_assets.warehouse.interface import Column

_DEFAULT = ("status", "total", "currency")


def wanted(settings: Settings) -> dict[str, str]:
    """Maps the name of each wanted column, in lower case, to its name in the work tables."""
    if settings.compare_columns == "none":
        return {}
    names = settings.compare_columns.split(",") if settings.compare_columns else _DEFAULT
    return {name: f"v{position}" for position, name in enumerate(names)}


@dataclass(frozen=True)
class SideColumns:
    """Those of the wanted columns that one side has."""

    # What messages call the side.
    label: str
    # The side's own description of each column, by the column's name in the work tables.
    fields: Mapping[str, Field]

    @classmethod
    def among(cls, settings: Settings, label: str, fields: Iterable[Field]) -> "SideColumns":
        """Picks the wanted columns from all of a side's. Raises if it lacks one that the user has named."""
        known, names = {field.name.lower(): field for field in fields}, wanted(settings)
        if settings.compare_columns and (lacking := [name for name in names if name not in known]):
            near = [
                near_name for name in lacking for near_name in difflib.get_close_matches(name, known.keys() - names, 1)
            ]
            hint = f" Did you mean {', '.join(near)}?" if near else ""
            raise Refused(f"{label} has no column {', '.join(lacking)}, which COMPARE_COLUMNS names.{hint}")
        return cls(label, {column: known[name] for name, column in names.items() if name in known})

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that these values have in a work table."""
        return tuple(
            Column(column, field.sql_type, is_incompressible=field.kind == "decimal")
            for column, field in self.fields.items()
        )


def values_between(settings: Settings, source: SideColumns, target: SideColumns) -> Values:
    """The wanted columns that both sides have, each with the rule that says when two of its values are equal.

    A default column whose types cannot be compared is left out. One that the user has named is an error.
    """
    rules = {}
    for name, column in wanted(settings).items():
        if (ours := source.fields.get(column)) and (theirs := target.fields.get(column)):
            if rule := rule_for(replace(ours, name=name), theirs):
                rules[column] = rule
            elif settings.compare_columns:
                raise Refused(
                    f"{name} is {ours.type_name} in {source.label} and {theirs.type_name} in {target.label}, which"
                    " cannot be compared. Leave it out of COMPARE_COLUMNS."
                )
    return Values(rules)
