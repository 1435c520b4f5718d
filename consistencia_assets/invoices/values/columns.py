"""Which columns are compared. A side has them as v0, v1…, by their position among those that are wanted."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from consistencia_assets.compare.values import Rule, rule_for
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.side import Field
from consistencia_assets.warehouse.interface import Column

_DEFAULT = ("status", "total", "currency")


def wanted(settings: Settings) -> dict[str, str]:
    """For each name, in lower case, its column in the work tables."""
    named = settings.compare_columns
    names = _DEFAULT if named is None else () if named == "none" else named.split(",")
    return {name: f"v{position}" for position, name in enumerate(names)}


@dataclass(frozen=True)
class SideColumns:
    """Those of the wanted columns that one side has."""

    label: str
    # By their columns in the work tables.
    fields: Mapping[str, Field]

    @classmethod
    def among(cls, settings: Settings, label: str, fields: Iterable[Field]) -> "SideColumns":
        """Fails for a column that COMPARE_COLUMNS names and the side lacks."""
        known, names = {field.name.lower(): field for field in fields}, wanted(settings)
        if settings.compare_columns and (lacking := [name for name in names if name not in known]):
            near = [one for name in lacking for one in difflib.get_close_matches(name, known.keys() - names, 1)]
            hint = f" Did you mean {', '.join(near)}?" if near else ""
            raise Refused(f"{label} has no column {', '.join(lacking)}, which COMPARE_COLUMNS names.{hint}")
        return cls(label, {column: known[name] for name, column in names.items() if name in known})

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(Column(column, field.sql_type) for column, field in self.fields.items())


def rules_between(settings: Settings, source: SideColumns, target: SideColumns) -> dict[str, Rule]:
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
    return rules
