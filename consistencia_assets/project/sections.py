"""The models of comparisons and layers in consistencia.yaml."""

import re
from decimal import Decimal
from typing import Annotated, Self

from pydantic import AfterValidator, Field, WithJsonSchema, field_validator, model_validator

from consistencia_assets.project.repair import RepairSpec
from consistencia_assets.project.sides import SideSpec
from consistencia_assets.project.values import Names, Section, as_tuple, checked_cron, checked_duration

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
    ignore: Names = Field([])
    tolerance: dict[str, Tolerance] = Field({})
    """For a column, how far apart two numbers may be and still be equal.

    Unlike `columns`, it leaves no other column out.
    """
    rename: dict[str, str] = Field({})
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
    repair: RepairSpec | None = None
    """How to ask whatever writes the copy to write a row again."""
    blocking: bool = False
    """true makes a difference stop the assets that follow the target's `asset` in the same Dagster run."""

    @model_validator(mode="after")
    def _blocks_an_asset(self) -> Self:
        if self.blocking and not self.target.asset:
            raise ValueError("has `blocking`, which needs the target's `asset`")
        if self.blocking and self.settle:
            raise ValueError("has `blocking` with `settle`, which would let the newest rows through unjudged")
        return self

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
