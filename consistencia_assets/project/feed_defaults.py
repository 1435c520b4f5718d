"""The section `feed_defaults`, which gives each feed a value for the YAML keys that it leaves out."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, create_model

from consistencia_assets.project.feeds import FeedSourceSpec, FeedSpec
from consistencia_assets.project.values import (
    Names,
    Section,
    checked_connection,
    checked_cron,
    checked_duration,
    checked_place,
)


def checked_dataset(text: str) -> str:
    """Returns the name of a dataset that feeds may load into, or raises a ValueError."""
    if text.rpartition(".")[2] == "consistencia":
        raise ValueError("cannot be the dataset consistencia, since that name is reserved for our assets in Dagster")
    # `{{` starts a template. A Dagster Component validates its file before it fills those in, and again after.
    if "{{" in text or re.fullmatch(r"([\w.:-]+\.)?[\w-]+", text):
        return text
    raise ValueError("should be a dataset of the warehouse, such as raw")


class FeedDefaults(Section):
    """The values that all feeds share."""

    connection: Annotated[str, AfterValidator(checked_connection)] | None = None
    """The `source.connection` of a feed that names none."""
    source_schema: Annotated[str | None, AfterValidator(checked_place)] = Field(None, alias="schema")
    """The schema, or keyspace, of a feed that names neither a schema nor a connection."""
    dataset: Annotated[str, AfterValidator(checked_dataset)] | None = None
    """A feed with no `target` loads into this dataset, under the feed's name."""
    key: Names = Field([])
    """The key of a feed that names none. A feed whose table has no key says `key: []`."""
    cursor: str | None = None
    """The cursor of a feed that names none. A feed whose table lacks the column says `cursor: null`."""
    ignore: Names = Field([])
    """Columns that no feed copies, where its table has them. A feed's own `ignore` adds to these."""
    deletes: Literal["mark", "erase"] = "mark"
    """What becomes of a row that has left the source."""
    every: Annotated[str, AfterValidator(checked_duration)] | None = None
    """How often each feed is loaded."""
    schedule: Annotated[str, AfterValidator(checked_cron)] | None = FeedSpec.model_fields["schedule"].default
    """When each copy is proved: a cron schedule in `timezone`, or null to prove it only on demand."""

    def applied_to(self, name: str, written: Any) -> Any:
        """The feed `name` as it is `written` in the file, with the defaults added for the keys that it lacks.

        Anything that is not a mapping is returned as it is, for FeedSpec to refuse.
        """
        feed = {} if written is None else written
        if not (isinstance(feed, dict) and isinstance(source := feed.get("source", {}), dict)):
            return feed
        shared = {"every", "schedule"}
        # Only a mailbox has `from` or `attachment`.
        is_a_table = "from" not in source and "attachment" not in source
        # The default connection and schema are those of a database.
        is_elsewhere = bool(source.keys() & {"file", "index", "path"})
        if is_a_table and not is_elsewhere and (source or self.connection):
            source = {**source, "table": self._table(name, source)}
        if is_a_table and feed.get("key", self.key):  # A cursor and deletions need a key.
            shared |= {"key", "cursor", "deletes"}
        taken = self.model_dump(include=shared, exclude_unset=True)
        if self.connection and not source.keys() & {"file", "index"}:
            source = {"connection": self.connection, **source}
        if self.dataset:
            taken["target"] = f"{self.dataset}.{name}"
        return {**taken, **feed, **({"source": source} if source else {})}

    def _table(self, name: str, source: dict[str, Any]) -> Any:
        """The feed's source table. It defaults to the feed's name, and gets the default schema if it needs one."""
        table = source.get("table", name)
        if "connection" in source or not (self.source_schema and isinstance(table, str)):
            return table
        # A dot within double quotes is part of a name.
        names_its_schema = "." in re.sub(r'"[^"]*"', "", table)
        return table if names_its_schema else f"{self.source_schema}.{table}"


def _all_optional(name: str, model: type[BaseModel], **types: Any) -> type[BaseModel]:
    """A model called `name` that has the keys of `model`, but requires none.

    `types` replaces the types of some keys.
    """
    fields: dict[str, Any] = {
        key: (
            types.get(key) or field.rebuild_annotation(),
            Field(None if field.is_required() else field.default, alias=field.alias, description=field.description),
        )
        for key, field in model.model_fields.items()
    }
    # The model has no source with docstrings, and searching for one would slow every command's start.
    return create_model(name, __base__=Section, __cls_kwargs__={"use_attribute_docstrings": False}, **fields)


# A feed as it is written, before it has its defaults. An editor's schema and Dagster both check a feed in that state.
WrittenFeed: Any = _all_optional("Feed", FeedSpec, source=_all_optional("FeedSource", FeedSourceSpec))
