"""Writes staged rows to the copy, by key, in one transaction with the feed's position."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from consistencia_assets.core.retrying import Retry
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.table.buckets import bucket_of, in_buckets, partitions_for
from consistencia_assets.feeds.table.layout import Layout, require_owned
from consistencia_assets.feeds.table.sides import STAGED
from consistencia_assets.feeds.table.staging import Staging, any_of
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.warehouse_table import DELETED_AT, KEY_BUCKET
from consistencia_assets.warehouse.interface import Identifier, Insert, Query, Schema, Write, WriteConflict

# What was read may be older than what the other writer wrote, so it is all read again.
retry_if_overtaken = Retry(when=lambda error: isinstance(error, WriteConflict), attempts=3)
_BUCKETS = "STRING_AGG(DISTINCT CAST({} AS STRING), ',')"


@dataclass(frozen=True)
class Merge:
    area: WorkArea
    staging: Staging
    # A proof does not, since it must also find a row that someone has written with another bucket.
    trusts_buckets: bool = False

    @property
    def layout(self) -> Layout:
        return self.staging.layout

    @cached_property
    def changes(self) -> Counter[str]:
        """How many keys would be `inserted`, `updated`, `restored` or, where the copy has them twice, `repeated`."""
        if not (self.layout.rows and self.staging.rows):
            return +Counter(inserted=self.staging.rows - self.staging.misfit_rows)
        return Counter({change: keys for change, (keys, _) in self._counted_changes.items()})

    @property
    def replaces(self) -> bool:
        return self.changes.total() > self.changes["inserted"]

    @property
    def written_rows(self) -> Sql:
        """The rows that would be written, with the copy's names for their columns."""
        names = {f"as{n}": Identifier(column.name) for n, column in enumerate(self.layout.columns)}
        values = ", ".join(f"incoming.c{n} AS {{as{n}}}" for n in range(len(names)))
        text = f"(SELECT {values}, CAST(NULL AS TIMESTAMP) AS {DELETED_AT.name} FROM {self._written()})"
        return Sql(text, {**self.work.tables, **names}, self.work.parameters)

    @property
    def replaced_rows(self) -> Sql:
        work = self._replacing
        return Sql("(SELECT * FROM {target} AS stored WHERE {is_replaced})", work.tables, work.parameters)

    @property
    def written_keys(self) -> Sql:
        """As the engine spells them."""
        if not self.changes:
            key = ", ".join(f"k{n}" for n in range(len(self.layout.keys)))
            return Sql(f"(SELECT {key} FROM {{sought}} LIMIT 0)")
        key = ", ".join(f"{form} AS k{n}" for n, form in enumerate(self._key_forms("incoming.c#")))
        return Sql(f"(SELECT {key} FROM {self._written()})", self.work.tables, self.work.parameters)

    def list_updated(self, into: str) -> None:
        """Fills a work table with the keys whose rows would be overwritten, as the engine spells them."""
        key = ", ".join(f"{form} AS k{n}" for n, form in enumerate(self._key_forms("changes.c#")))
        self.work.build_from(into, f"SELECT {key} FROM {{changes}} AS changes WHERE change != 'inserted'")

    def find_gone(self) -> int:
        """Fills `gone`, from the engine's `sought`."""
        staged = (rule.key(rule.source, f"staged.c{n}") for n, rule in enumerate(self.layout.keys))
        pieces = {
            "is_sought": " AND ".join(f"sought.k{n} = {k}" for n, k in enumerate(self._key_forms("stored.{column#}"))),
            "is_staged": " AND ".join(f"sought.k{n} = {k}" for n, k in enumerate(staged)),
            "sought_key": self._each_key("sought.k#", ", "),
        }
        return self.work.naming(**{name: Sql(text) for name, text in pieces.items()}).build("feeds/keyed/gone.sql")

    def deleting(self, keys: Sql) -> Query:
        """The statement that marks or erases the live rows with those keys, which are c0, c1 and so on."""
        work = self.work.naming(deleted_keys=keys)
        chosen = f"{{is_live}} AND EXISTS (SELECT 1 FROM {{deleted_keys}} AS gone WHERE {self._same_key('gone')})"
        if self.layout.copy.erases:
            return work.bind("erase_deleted", f"DELETE FROM {{target}} AS stored WHERE {chosen}")
        update = f"UPDATE {{target}} AS stored SET {DELETED_AT.name} = @deleted_at WHERE {chosen}"
        return work.given(deleted_at=work.systems.settings.now()).bind("mark_deleted", update)

    def commit(self, position: Position, also: Sequence[Query | Insert] = ()) -> Position:
        """Returns the position as it is then stored. Its version stays if there was nothing to write."""
        layout, systems = self.layout, self.area.systems
        statements: list[Query | Insert] = [*self._statements(), *also]
        widened = [column.column for column in layout.columns if column.is_widened]
        if not (statements or self._added.columns or widened or position != layout.position):
            return position
        systems.progress(f"Writing {layout.copy.target}", 0, None)
        if layout.exists:  # Again, since a read may take an hour.
            require_owned(systems, layout.copy.target, layout.copy.name)
        guard, advance = position.advance(self.area, layout.copy.target)
        owner = None if layout.exists else layout.copy.name
        partitions = partitions_for(layout, self.staging.size_in_bytes) if layout.has_buckets and owner else None
        systems.warehouse.write(
            Write(layout.copy.target, self._added, owner, guard, [advance, *statements], widened, partitions)
        )
        return replace(position, version=(position.version or 0) + 1)

    @cached_property
    def work(self) -> WorkArea:
        """Its queries may name `{incoming}`, the staged rows that fit in the copy's types, and the pieces below."""
        layout, work = self.layout, self.layout.on(self.area)
        incoming = ", ".join(f"{column.stored(f'c{n}', self._cast)} AS c{n}" for n, column in enumerate(layout.columns))
        in_range = "TRUE"
        if self.staging.key_range:
            # The warehouse then reads only those of the table's blocks.
            in_range = "stored.{column0} BETWEEN @lowest_key AND @highest_key"
            work = work.given(lowest_key=self.staging.key_range[0], highest_key=self.staging.key_range[1])
        pieces = {
            "incoming": f"(SELECT {incoming} FROM {{{STAGED}}} WHERE {self.staging.fits})",
            "key": self._each_key("c#", ", "),
            "incoming_key": self._each_key("incoming.c#", ", "),
            "key_columns": self._each_key("stored.{column#}", ", "),
            "stored_key": self._each_key("stored.{column#} AS c#", ", "),
            "same_key": self._same_key("incoming"),
            "in_range": in_range,
        }
        return work.naming(**{name: Sql(text) for name, text in pieces.items()})

    def differences(self, *, of_new_columns: bool) -> list[str]:
        """For each column that is compared, a condition that `incoming` and `stored` differ in it."""
        return [
            f"incoming.c{n} IS NOT NULL" if column.is_new else f"incoming.c{n} IS DISTINCT FROM stored.{{column{n}}}"
            for n, column in enumerate(self.layout.columns)
            if n >= len(self.layout.keys) and (of_new_columns or not column.is_new)
        ]

    @property
    def _cast(self) -> str:
        """An engine may cast a row's values before it has left that row out."""
        return "SAFE_CAST" if self.staging.misfit_rows else "CAST"

    @property
    def _prunes(self) -> bool:
        return self.trusts_buckets and self.layout.has_buckets

    @cached_property
    def _counted_changes(self) -> dict[str, tuple[int, str]]:
        """Fills `changes`. For each kind of change, its keys and their buckets."""
        layout, work, may_be_incoming = self.layout, self.work, "{in_range}"
        if self._prunes:
            text = f"SELECT {_BUCKETS.format(bucket_of(layout, 'incoming'))} AS buckets FROM {{incoming}} AS incoming"
            if buckets := work.select("buckets", text)[0]["buckets"]:
                may_be_incoming += f" AND {in_buckets(buckets)}"
        differs = any_of(self.differences(of_new_columns=True))
        if not work.naming(may_be_incoming=Sql(may_be_incoming), differs=Sql(differs)).build("feeds/keyed/changes.sql"):
            return {}
        of_each = _BUCKETS.format(bucket_of(layout, "changes")) if self._prunes else "''"
        text = f"SELECT change, COUNT(*) AS keys, {of_each} AS buckets FROM {{changes}} AS changes GROUP BY change"
        return {row["change"]: (row["keys"], row["buckets"]) for row in work.select("changes", text)}

    @property
    def _replacing(self) -> WorkArea:
        conditions = ["{in_range}", f"EXISTS (SELECT 1 FROM {{changes}} AS changes WHERE {self._same_key('changes')})"]
        if self._prunes:
            buckets = [some for change, (_, some) in self._counted_changes.items() if change != "inserted"]
            conditions.insert(0, in_buckets(",".join(buckets)))
        return self.work.naming(is_replaced=Sql(" AND ".join(conditions)))

    def _statements(self) -> Iterator[Query]:
        """Rows are deleted and inserted again, since DuckDB holds all the text of an UPDATE or a MERGE in memory.

        A column that is no longer copied is NULL in the new row, so that no row mixes two versions of the source's.
        """
        if self.replaces:
            yield self._replacing.bind("delete", "DELETE FROM {target} AS stored WHERE {is_replaced}")
        if self.changes:
            yield self._insert()

    def _insert(self) -> Query:
        layout, work = self.layout, self.work
        values = {column.name: f"incoming.c{n}" for n, column in enumerate(layout.columns)}
        if layout.has_buckets:
            values[KEY_BUCKET.name] = bucket_of(layout, "incoming")
        into = {f"into{n}": Identifier(name) for n, name in enumerate(values)}
        listed = ", ".join(f"{{{alias}}}" for alias in into)
        text = f"INSERT INTO {{target}} ({listed}) SELECT {', '.join(values.values())} FROM {self._written()}"
        return work.naming(**into).bind("insert", text)

    def _written(self) -> str:
        """What follows FROM, for the incoming rows that would change the copy."""
        rows = "{incoming} AS incoming"
        if not self.layout.rows:  # An empty table needs no join.
            return rows
        same_key = self._each_key("changes.c# = incoming.c#", " AND ")
        return f"{rows} WHERE EXISTS (SELECT 1 FROM {{changes}} AS changes WHERE {same_key})"

    @property
    def _added(self) -> Schema:
        layout = self.layout
        new = {column.field.name: column.column for column in layout.columns if column.is_new}
        columns = tuple(new[field.name] for field in layout.fields if field.name in new)
        if layout.exists:
            return Schema("", columns)
        first = layout.columns[0]
        clustered_by = (first.name,) if layout.keys and first.type not in ("BYTES", "TIME") else ()
        description = f"A copy of {layout.copy.source.label}, loaded by the feed {layout.copy.name}."
        own = (DELETED_AT, KEY_BUCKET) if layout.has_buckets else (DELETED_AT,)
        return Schema("", (*columns, *own), description, clustered_by=clustered_by)

    def _each_key(self, pattern: str, between: str) -> str:
        """`#` stands for a column's number."""
        return between.join(pattern.replace("#", str(n)) for n in range(len(self.layout.keys)))

    def _same_key(self, other: str) -> str:
        return self._each_key(f"stored.{{column#}} = {other}.c#", " AND ")

    def _key_forms(self, pattern: str) -> Iterator[str]:
        for n, rule in enumerate(self.layout.keys):
            yield rule.key(rule.source, self.layout.columns[n].read(pattern.replace("#", str(n))))
