"""The models of comparisons and layers in consistencia.yaml, and the values that all its sections take.

Each `checked_…` function returns its value in a standard form, or raises a ValueError. A message puts that error's
text after the name of the YAML key, so the text has no subject.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, WithJsonSchema, field_validator, model_validator

from consistencia_assets.core.options import parse_separator

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_DURATION = r"^\s*(\d{1,6})\s*([smhdSMHD])[A-Za-z]*\s*$"


def checked_cron(text: str) -> str:
    """Returns a cron schedule that we and Dagster read in the same way, and that fires at least once."""
    with suppress(CronSimError, ValueError):
        _, _, day, _, weekday = text.upper().split()
        # Dagster accepts neither LW nor 5L. With a step in the day or the weekday while the other is set, it also
        # fires on other days than cron does.
        is_mixed = "*" not in (day, weekday) and "*" in day + weekday
        if not (is_mixed or "W" in day or "L" in weekday) and next(CronSim(text, datetime.now(UTC)), None):
            return " ".join(text.split())
    raise ValueError(
        'should be a cron schedule of five fields, such as "0 5 * * *". It cannot have W, or L in the weekday, or a'
        " step such as */2 in the day or the weekday while the other of those is set"
    )


def checked_zone(name: str) -> str:
    """Returns the exact name of a time zone that was written in any letter case."""
    if known := {zone.lower(): zone for zone in available_timezones()}.get(name.strip().lower()):
        return known
    raise ValueError("should be a time zone such as Europe/Madrid or UTC")


def checked_duration(text: str) -> str:
    """Returns a duration such as `10 minutes` in its short form, `10m`."""
    found = re.match(_DURATION, text)
    if not found or not re.fullmatch(
        r"s(ec(ond)?s?)?|m(in(ute)?s?)?|h((ou)?rs?)?|d(ays?)?", text.strip("0123456789 ").lower()
    ):
        raise ValueError("should be a duration such as 90s, 10m, 2h or 1d")
    return f"{found[1]}{found[2].lower()}"


def checked_connection(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("should be the name of a setting that holds the URL, such as SHOP_URL")
    return name


def checked_place(place: str | None) -> str | None:
    """Refuses a URL as the name of a table, an index or a file. The name is shown, and a URL may have a password."""
    if place is not None and (not place.strip() or "://" in place):
        raise ValueError("should be a name, and no URL. A database's URL goes in a setting, named by `connection`")
    return place


def as_timedelta(duration: str) -> timedelta:
    """Converts a duration in the form that `checked_duration` returns."""
    return timedelta(**{_UNITS[duration[-1]]: int(duration[:-1])})


# The type of a YAML key that takes one name or a list of names.
Names = str | list[str]


def as_tuple(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class Section(BaseModel):
    """The base of every section. It refuses an unknown key, and its errors quote no value, which might be a secret."""

    # Numbers are taken as text, because a column may be called 2024.
    model_config = ConfigDict(
        extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class SideSpec(Section):
    """The source or the target of a comparison: exactly one table, index or file."""

    table: Annotated[str | None, AfterValidator(checked_place)] = None
    """dataset.table in the warehouse or, with `connection`, schema.table there."""
    connection: Annotated[str | None, AfterValidator(checked_connection)] = None
    """The name of a setting that holds a database's URL, such as SHOP_URL. It is never the URL itself."""
    index: Annotated[str | None, AfterValidator(checked_place)] = None
    """Names or patterns of indices at ELK_HOST, separated by commas."""
    file: Annotated[str | None, AfterValidator(checked_place)] = None
    """The path of a CSV, xlsx or Parquet file, starting from the folder of the YAML file."""
    sheet: str | None = None
    """The sheet to read, in an xlsx file that has several."""
    decimal_mark: Literal["point", "comma"] | None = None
    """How to read a number such as 1.234, in a file that does not show what it means."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2026, in a file that does not show what it means."""
    separator: str | None = None
    """The character between the cells of a CSV, or `tab`. The usual ones are found without it."""
    where: str | dict[str, Any] | None = None
    """Limits the rows. It is in a connection's own language, a query for an index, and otherwise GoogleSQL."""
    latest_by: Names = []
    """For a log of events: of each key's rows, only the one with the greatest values in these columns counts."""
    asset: str | None = None
    """The side's asset key in Dagster's lineage, as names joined by /."""

    @field_validator("separator")
    @classmethod
    def _is_one_character(cls, typed: str | None) -> str | None:
        return None if typed is None else parse_separator(typed)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(place is not None for place in (self.table, self.index, self.file)) != 1:
            raise ValueError("should have exactly one of `table`, `index` and `file`")
        if (self.connection and not self.table) or (self.sheet and not self.file):
            raise ValueError("has `connection` without `table`, or `sheet` without `file`")
        if (self.decimal_mark or self.date_order) and not self.file:
            raise ValueError("has `decimal_mark` or `date_order` without `file`")
        if self.separator and not self.file:
            raise ValueError("has `separator` without `file`")
        if isinstance(self.where, dict) and not self.index:
            raise ValueError("should have a condition as text for `where`. Put it in quotes")
        return self


Tolerance = Annotated[Decimal, Field(ge=0, le=10**30), WithJsonSchema({"type": "number", "minimum": 0})]


class ColumnSpec(Section):
    """The options of one compared column."""

    target: str | None = None
    """The column's name in the target, if it has another name there."""
    tolerance: Tolerance | None = None
    """Numbers that are at most this far apart are equal."""


class WindowSpec(Section):
    """The recent days to which a comparison is limited."""

    column: str
    """A time or a date that both sides have."""
    days: Annotated[int, Field(ge=1, le=10_000)]


class ComparisonSpec(Section):
    """One comparison of a copy with its source."""

    source: SideSpec
    """The side that is taken to be right."""
    target: SideSpec
    """The copy, which is proved against the source."""
    key: Annotated[Names, Field(min_length=1)]
    """The column, or columns, that identify a row."""
    columns: list[str] | dict[str, ColumnSpec | None] | None = None
    """What to compare. The default is every column of the source."""
    ignore: Names = []
    tolerance: dict[str, Tolerance] = {}
    """For a column, how far apart two numbers may be and still be equal.

    Unlike `columns`, it leaves no other column out.
    """
    rename: dict[str, str] = {}
    """For a column of the source, its name in the target. Unlike `columns`, it leaves no other column out."""
    show_values: bool = True
    """false keeps the values that differ off the terminal and out of the report's tables."""
    group_by: str | None = None
    """A column by which findings are counted, such as a client's id."""
    window: WindowSpec | None = None
    """Compares only the rows that are dated or `updated` in the last days, or have no date. It allows backfills."""
    updated: str | None = None
    """The column that says when a row last changed."""
    settle: Annotated[str, AfterValidator(checked_duration)] | None = None
    """A row that changed in the source more recently than this, such as 10m, is not judged yet."""
    schedule: Annotated[str, AfterValidator(checked_cron)] | None = "0 5 * * *"
    """A cron schedule in `timezone`, or null to run only on demand."""

    @model_validator(mode="after")
    def _settles_by_a_column(self) -> Self:
        if (self.updated is None) != (self.settle is None):
            raise ValueError("should have both `updated` and `settle`, or neither")
        return self


class LayerSpec(Section):
    """The options of a built-in invoice layer."""

    schedule: Annotated[str, AfterValidator(checked_cron)] | None = None
    """A cron schedule in `timezone`, or null to run only on demand. Without it, the layer keeps its daily time."""


class ItemsSpec(LayerSpec):
    """The options of the layer `items`, which compares the line items of invoices."""

    schedule: Annotated[str, AfterValidator(checked_cron)] | None = None
    """A cron schedule in `timezone`. If it is left out, the layer runs only on demand."""
    max_requests: Annotated[int, Field(ge=3, le=10**6)] | None = None
    """The most requests to Syntage in a run that is given no RFCs. Such a run takes the RFCs checked longest ago."""
    rfcs: Annotated[Names, Field(min_length=1)] | None = None
    """The RFCs that such runs take in turn. The default is all that Syntage has."""

    @field_validator("rfcs")
    @classmethod
    def _are_not_blank(cls, rfcs: Names | None) -> Names | None:
        if rfcs is not None and not all(re.search(r"\w", rfc) for rfc in as_tuple(rfcs)):
            raise ValueError("should be RFCs, such as [AAA010101AA1], and none of them blank")
        return rfcs

    @model_validator(mode="after")
    def _states_its_requests(self) -> Self:
        if (self.schedule or self.rfcs) and not self.max_requests:
            raise ValueError("needs `max_requests` beside `schedule` or `rfcs`: the most that a run may ask of Syntage")
        return self


class LayersSpec(Section):
    """A layer that is named is in use, even with no options."""

    ingestion: LayerSpec | None = None
    source: LayerSpec | None = None
    transform: LayerSpec | None = None
    items: ItemsSpec | None = None

    def in_use(self) -> dict[str, LayerSpec | None]:
        """The options of each layer that the file names. They are None if it gives none."""
        return {name: getattr(self, name) for name in self.model_fields_set}
