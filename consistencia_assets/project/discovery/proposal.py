"""Proposes the feed that suits one table: its columns, its key and its cursor.

A cursor is a column whose value rises as rows are written, so that a load need read only the rows past its last value.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from consistencia_assets.project.discovery import words
from consistencia_assets.systems.catalog import ForeignKey, TableDetails, TableName
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.warehouse_table import OWN_COLUMNS
from consistencia_assets.warehouse.column_names import is_refused_by_bigquery


@dataclass
class Proposal:
    """A feed that `discover` proposes.

    An attribute without a comment means what it does in a feed of consistencia.yaml. `table` is the source's.
    """

    table: TableName
    name: str
    target: str
    # For each column that is copied, its name in the copy.
    copied: dict[str, str]
    key: Sequence[str]
    cursor: str | None
    ignore: Sequence[str]
    # The table's foreign keys, from which `references` are added once the order of the feeds is known.
    foreign_keys: Sequence[ForeignKey]
    # Sentences for the user, which become comments in the YAML.
    notes: list[str]
    references: dict[str, str] = field(default_factory=dict)


def propose(
    table: TableName, details: TableDetails, name: str, target: str, shared_ignore: Collection[str]
) -> Proposal:
    """The feed `name`, which copies the table to `target`.

    `shared_ignore` has the columns that `feed_defaults` keeps out of every copy, in lower case.
    """
    wanted = [field for field in details.fields if field.name.lower() not in shared_ignore]
    ignore = [field.name for field in wanted if field.name in details.forbidden or field.kind == "unreadable"]
    fields = [field for field in wanted if field.name not in ignore]
    usable = {field.name for field in fields if _can_be_a_key(field)}
    key = next((columns for columns in details.keys if usable.issuperset(columns)), ())
    notes = ["The columns in `ignore` cannot be read."] if ignore else []
    # Reading a table also gives the rows of the tables that inherit from it, and no key is enforced across them.
    if key and details.has_heirs:
        notes.append(f"Other tables inherit from it. If {', '.join(key)} is unique among them all, make it the key.")
        key = ()
    cursor = _choose_cursor(fields, key, details.serial) if key else None
    if not key:
        notes.append("It has no key that a feed can use, so each load reads every row, and replaces the copy whole.")
    notes += _sensitivity_notes(table, fields)
    return Proposal(table, name, target, _names_in_the_copy(fields), key, cursor, ignore, details.foreign_keys, notes)


def _can_be_a_key(column: Field) -> bool:
    """Whether a feed accepts the column in a key.

    It refuses JSON, and any number that its copy would keep as a float.
    """
    return column.kind not in ("json", "float") and not column.is_float32


def _choose_cursor(fields: Sequence[Field], key: Sequence[str], serial: Collection[str]) -> str | None:
    """The best cursor, if there is one: a time of the last change, or else a sequence, or else a time of creation.

    `serial` has the columns that a sequence fills. Of those, one that is in the key is preferred.
    """
    # A timestamp comes before a date, which would have a whole day read again at each load.
    times = [field.name for kind in ("timestamp", "date") for field in fields if field.kind == kind]
    counters = [field.name for field in fields if field.kind == "integer" and field.name in serial]
    counters.sort(key=lambda name: name not in key)
    choices = [*filter(words.suggests_last_change, times), *counters, *filter(words.suggests_creation, times)]
    return next(iter(choices), None)


def _sensitivity_notes(table: TableName, fields: Sequence[Field]) -> list[str]:
    """Notes on the columns whose names suggest secrets or personal data.

    A flag such as email_verified, or a time such as password_changed_at, gives nothing away and is not noted.
    """
    names = [
        field.name for field in fields if field.kind != "boolean" and not words.plain_name(field.name).endswith("_at")
    ]
    secrets = list(filter(words.suggests_a_secret, names))
    personal = [name for name in names if name not in secrets and words.suggests_personal_data(table.name, name)]
    found = {"secrets": secrets, "personal data": personal}
    return [f"May hold {what}: {', '.join(columns)}" for what, columns in found.items() if columns]


def _names_in_the_copy(fields: Sequence[Field]) -> dict[str, str]:
    """For each column, a name that the warehouse accepts. To the warehouse, names that differ only in case are one."""
    names, taken = dict[str, str](), set(OWN_COLUMNS)

    def is_unusable(name: str) -> bool:
        return name.lower() in taken or is_refused_by_bigquery(name)

    # The names that can stay are settled first, so that no new name displaces one.
    for column in fields:
        if not is_unusable(column.name):
            names[column.name] = column.name
            taken.add(column.name.lower())
    for column in fields:
        if column.name not in names:
            plain = words.plain_name(column.name) or "column"
            names[column.name] = words.first_free(is_unusable, plain if plain[0].isalpha() else f"column_{plain}")
            taken.add(names[column.name])
    return names
