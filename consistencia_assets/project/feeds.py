"""The models of the feeds in consistencia.yaml, and how a Feed is built from one."""

import hashlib
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, Field, ValidationError, field_validator, model_validator

from consistencia_assets.compare.comparison import Comparison
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.settings import Settings
from consistencia_assets.feeds.copy.checks import Check, Reference, RowCheck
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.feeds.keyed.feed import KeyedFeed
from consistencia_assets.feeds.keyless.feed import KeylessFeed
from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.feed import MailFeed
from consistencia_assets.feeds.table.declaration import TableCopy
from consistencia_assets.project.api import ApiSpec
from consistencia_assets.project.sides import SideSpec, checked_file, side_of
from consistencia_assets.project.values import (
    Names,
    Section,
    as_tuple,
    checked_connection,
    checked_cron,
    checked_duration,
    checked_place,
)
from consistencia_assets.systems.mail.attachments import Attachments
from consistencia_assets.systems.side import StreamedSide
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.dialect import parse_condition
from consistencia_assets.warehouse.interface import Table

_CellType = Literal["text", "integer", "decimal", "float", "date", "timestamp", "time", "boolean"]


def _is_a_template(text: str) -> bool:
    """Whether the text has a template of Dagster's.

    A Dagster Component validates its file twice: before it fills in the templates, and after. So a text that still has
    one is accepted, and is validated the second time.
    """
    return "{{" in text


def _checked_table(text: str) -> str:
    if _is_a_template(text):
        return text
    try:
        return str(Table.typed(text))
    except BadRequest:
        raise ValueError("should be a table of the warehouse, as dataset.table") from None


def _checked_column(text: str) -> str:
    if _is_a_template(text):
        return text
    table, _, column = text.strip().rpartition(".")
    if not (column and "." in table):
        raise ValueError("should be a column of the warehouse, as dataset.table.column")
    return f"{_checked_table(table)}.{column}"


def _checked_condition(text: str) -> str:
    """Checks the syntax of a GoogleSQL condition, with a plain word in the place of each template."""
    try:
        parse_condition(re.sub(r"\{\{.*?\}\}", "filled", text))
    except BadRequest:
        raise ValueError("should be a GoogleSQL condition, such as total >= 0") from None
    return text


class FeedSourceSpec(ApiSpec):
    """What a feed reads: a table of a database, files, an index, an API, or the attachments in a mailbox."""

    connection: Annotated[str | None, AfterValidator(checked_connection)] = None
    """The name of a setting that holds the URL of a database, an API or a mailbox. It is never the URL itself."""
    table: Annotated[str | None, AfterValidator(checked_place)] = None
    """The table to copy, as schema.table or keyspace.table."""
    file: Annotated[str | None, AfterValidator(checked_file)] = None
    """A file, a folder or a pattern of files, here or at a gs:// URL. With `table`, a file of SQLite or DuckDB."""
    index: Annotated[str | None, AfterValidator(checked_place)] = None
    """Names or patterns of indices at ELK_HOST, separated by commas."""
    where: str | dict[str, Any] | None = None
    """A condition that limits the rows of a table or an index, as for a side of a comparison."""
    senders: Names = Field([], alias="from")
    """For a mailbox, the only addresses whose mail counts."""
    attachment: str | None = None
    """For a mailbox, a pattern for the names of the files, with * and ?."""
    sheet: str | None = None
    """The sheet to read, in an xlsx file that has several."""
    decimal_mark: Literal["point", "comma"] | None = None
    """How to read a number such as 1.234, in a file that does not show what it means."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2026, in a file that does not show what it means."""
    separator: str | None = None
    """The character between the cells of a CSV that `file` names, or `tab`. The usual ones are found without it."""
    asset: str | None = None
    """The source's asset key in Dagster's lineage, as names joined by /."""

    @property
    def is_a_mailbox(self) -> bool:
        return not (self.table or self.file or self.index or self.path)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.is_a_mailbox and not (self.senders and self.attachment):
            raise ValueError(
                "should have `table`, `file`, `index` or `path` or, for a mailbox, `from` and `attachment`"
            )
        if not (self.connection or self.file or self.index):
            raise ValueError("needs `connection`")
        if self.is_a_mailbox:
            if self.where or self.separator:
                raise ValueError(f"has `{'where' if self.where else 'separator'}`, which is not for a mailbox")
            return self
        if self.senders or self.attachment:
            raise ValueError("has something that is for a mailbox, and also another source")
        if self.where and self.file and not self.table:
            raise ValueError("has `where`, which a feed cannot apply to files. Name fewer files, with a pattern")
        try:
            self.as_a_side()
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return self

    def as_a_side(self) -> SideSpec:
        """The same source as a side of a comparison, which a mailbox cannot be."""
        return SideSpec.model_validate(self.model_dump(exclude_defaults=True))


class FeedSpec(Section):
    """One feed, which loads a source into a table of the warehouse and proves that copy."""

    source: FeedSourceSpec
    target: Annotated[str, AfterValidator(_checked_table)]
    """The copy, as dataset.table in the warehouse. The feed creates it."""
    key: Names = Field([])
    """The columns that identify a row. Without a key, each load replaces a table's copy, and rows from mail add up."""
    cursor: str | None = None
    """A column with the time of the last change, or a rising id. Without one, each load reads the whole table."""
    ignore: Names = Field([])
    """Columns that are not copied."""
    as_text: Names = Field([])
    """Columns of a file or an API that are copied as text, even if they look like numbers or dates."""
    columns: dict[str, _CellType] | list[str] = Field({})
    """For a table, the only columns to copy besides the key and the cursor. For a mailbox, each with its type."""
    rename: dict[str, str] = Field({})
    """For a column of the source, its name in the copy."""
    deletes: Literal["mark", "erase"] = "mark"
    """What becomes of a row that has left the source: it gets `_deleted_at`, or it is removed from the copy."""
    accept_deletions: bool = False
    """Whether any number of rows may be deleted at once, as for a table that is emptied every day."""
    checks: dict[str, Annotated[str, AfterValidator(_checked_condition)]] = Field({})
    """GoogleSQL conditions that every live row should meet, each under a name."""
    references: dict[str, Annotated[str, AfterValidator(_checked_column)]] = Field({})
    """For a column, the dataset.table.column that should have each of its values."""
    every: Annotated[str, AfterValidator(checked_duration)] | None = None
    """How often the feed is loaded, such as 5m or 1d. The default is the `every` of `feed_cycle`."""
    schedule: Annotated[str, AfterValidator(checked_cron)] | None = "0 5 * * *"
    """When the copy is proved: a cron schedule in `timezone`, or null to prove it only on demand."""

    @field_validator("checks")
    @classmethod
    def _have_usable_names(cls, checks: dict[str, str]) -> dict[str, str]:
        for name in checks:
            if not re.fullmatch(r"\w{1,60}", name, re.ASCII):
                raise ValueError(f"has the name {name!r}. Use up to 60 of a-z, 0-9 and _")
        return checks

    @model_validator(mode="after")
    def _suits_its_source(self) -> Self:
        is_mail = self.source.is_a_mailbox
        if not is_mail and self.cursor and not self.key:
            raise ValueError("has a `cursor`, so it should have a `key`. Without one, each load reads every row")
        if not is_mail and self.columns and isinstance(self.columns, dict):
            raise ValueError("has `columns` with types, which is for a mailbox. List a table's, as [id, name]")
        if self.columns == []:
            raise ValueError("has an empty list of `columns`. Name some, or leave it out to copy them all")
        if is_mail and isinstance(self.columns, list):
            raise ValueError("reads a mailbox, so it should have a type for each of `columns`")
        if is_mail and (self.cursor or self.ignore or self.as_text or not self.columns):
            raise ValueError("reads a mailbox, so it should have `columns`, and no `cursor` or `ignore`")
        names = [*self.checks, *map(reference_name, self.references)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"has two checks or references that are both called {twice[0]}")
        return self


class FeedCycleSpec(Section):
    """The timing of the cycle that loads the feeds one after another."""

    every: Annotated[str, AfterValidator(checked_duration)] = "15m"
    """The time from the end of one cycle of loads to the start of the next."""
    pause: Annotated[str, AfterValidator(checked_duration)] = "0s"
    """The time between one feed and the next."""


def feed_of(
    name: str,
    spec: FeedSpec,
    timezone: str,
    settings: Settings,
    shared_ignore: tuple[str, ...] = (),
    folder: Path = Path(),
) -> Feed:
    """Builds the feed of the right kind for a declaration, without reaching any system.

    `shared_ignore` has the columns that `feed_defaults` keeps out of every copy. The source need not have them. The
    paths of files start from `folder`.
    """
    if spec.source.is_a_mailbox:
        return _feed(MailFeed, _mail_copy(name, spec), spec, timezone)
    copy = _table_copy(name, spec, settings, shared_ignore, folder)
    return _feed(KeyedFeed if copy.key else KeylessFeed, copy, spec, timezone)


def _feed(feed_class: type[Feed], copy: Copy, spec: FeedSpec, timezone: str) -> Feed:
    """A feed of that class.

    Its `comparison` only describes the two sides, for messages, assets and health. Each proof builds a comparison of
    its own, from the columns that it finds.
    """
    return feed_class(
        name=copy.name,
        question=f"Is {copy.target} a true copy of {copy.source.label}?",
        no_repair_because=f"`consistencia run {copy.name}` mends the copy",
        comparison=Comparison(
            copy.source_side,
            WarehouseTable(copy.target, only_live=True),
            copy.row_key,
            ignore=as_tuple(spec.ignore),
            # A feed that erases rows must not leave their values behind in the report.
            show_values=not copy.erases,
        ),
        cron=spec.schedule,
        timezone=timezone,
        scope=copy.scope,
        source_asset=spec.source.asset,
        copy=copy,
    )


def _table_copy(
    name: str, spec: FeedSpec, settings: Settings, shared_ignore: tuple[str, ...], folder: Path
) -> TableCopy:
    table = side_of(spec.source.as_a_side(), settings, folder, f"the feed {name}", as_tuple(spec.key))
    return TableCopy(
        source=cast(StreamedSide, table).for_feed(),
        scope=_scope(spec, {"source"}),
        cursor=spec.cursor,
        columns=tuple(spec.columns) if isinstance(spec.columns, list) else None,
        ignore=as_tuple(spec.ignore),
        ignore_if_present=shared_ignore,
        as_text=as_tuple(spec.as_text),
        **_fields_of_any_copy(name, spec),
    )


def _mail_copy(name: str, spec: FeedSpec) -> MailCopy:
    assert isinstance(spec.columns, dict)
    source = spec.source
    formats = (source.sheet, source.decimal_mark, source.date_order)
    files = Attachments(
        str(source.connection), as_tuple(source.senders), str(source.attachment), spec.columns, *formats
    )
    return MailCopy(source=files, scope=_scope(spec, {"source", "columns"}), **_fields_of_any_copy(name, spec))


def _fields_of_any_copy(name: str, spec: FeedSpec) -> dict[str, Any]:
    """The arguments of `Copy` that do not depend on the kind of its source."""
    target = Table.typed(spec.target)
    checks: list[Check] = [RowCheck(check, target, condition) for check, condition in spec.checks.items()]
    for column, referred in spec.references.items():
        parent, _, parent_column = referred.rpartition(".")
        checks.append(Reference(reference_name(column), target, column, Table.typed(parent), parent_column))
    return {
        "name": name,
        "target": target,
        "key": as_tuple(spec.key),
        "rename": spec.rename,
        "erases": spec.deletes == "erase",
        "checks": tuple(checks),
        "accepts_deletions": spec.accept_deletions,
    }


def _scope(spec: FeedSpec, keys_that_choose_rows: set[str]) -> str:
    """A hash of the feed's values for those YAML keys. When it changes, the feed reads every row again."""
    declared = spec.model_dump_json(include=keys_that_choose_rows, exclude={"source": {"asset"}}, exclude_defaults=True)
    return hashlib.sha256(declared.encode()).hexdigest()[:16]


def reference_name(column: str) -> str:
    """The name of the check on a column's reference, in the letters that Dagster allows in a check's name."""
    plain = unicodedata.normalize("NFKD", column).encode("ascii", "ignore").decode()
    # A name in another script would be left with no letter, so it is written as its code points.
    if not any(map(str.isalnum, plain)):
        plain = "".join(f"u{ord(letter):x}" for letter in column)
    return re.sub(r"\W", "_", plain) + "_exists"
