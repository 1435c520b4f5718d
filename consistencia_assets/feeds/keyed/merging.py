"""Works out what merging staged rows into the copy by key would change, and gives the statements that do it.

The *staged* rows are those that were read from the source into a work table. On BigQuery, each key has a *bucket*, a
number that chooses its partition of the copy. A key in the *engine's form* has its columns as integers or texts, called
k0, k1 and so on, as findings and lookups need it.
"""

from collections import Counter
from dataclasses import dataclass

from consistencia_assets.feeds.copy.conditions import any_of
from consistencia_assets.feeds.copy.writing import remove_rows
from consistencia_assets.feeds.table.buckets import bucket_of, is_in_buckets
from consistencia_assets.feeds.table.keys import engine_key_as_stored, key_list, named_as_engine_key, same_key
from consistencia_assets.feeds.table.layout import Layout
from consistencia_assets.feeds.table.staging import Staging
from consistencia_assets.feeds.table.stored_rows import stored_rows
from consistencia_assets.feeds.table.writing import insert_rows
from consistencia_assets.warehouse.interface import Identifier, Query, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, join_with, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Merge:
    """The changes that staged rows would make to the copy. `plan_merge` makes one, and writes nothing."""

    staging: Staging
    # The number of keys for each kind of change: inserted, updated, restored (it was marked as deleted) or repeated
    # (the copy has it more than once). It is empty if the copy would not change.
    changes: Counter[str]
    # Each of those keys, with its `change`. It is None if the copy or the staging is empty, so that no join was needed.
    changed_keys: WorkTable | None = None
    # The buckets that hold the rows to be replaced. It is empty if those rows must be searched for in every bucket.
    replaced_buckets: tuple[int, ...] = ()

    @property
    def layout(self) -> Layout:
        return self.staging.layout

    @property
    def replaces_rows(self) -> bool:
        """Whether some of the written keys are already in the copy."""
        return self.changes.total() > self.changes["inserted"]

    @property
    def statements(self) -> list[Query]:
        """The statements that make the changes.

        A changed row is deleted and inserted again, because DuckDB holds all the text of an UPDATE or a MERGE in
        memory. A column that is no longer copied is thus NULL in the new row, so no row mixes two versions of the
        source's row.
        """
        statements = []
        if self.replaces_rows:
            statements.append(remove_rows(self.layout.copy.target, self._is_replaced))
        if self.changes:
            statements.append(insert_rows(self.layout, self._written_rows))
        return statements

    @property
    def new_rows(self) -> Query:
        """The rows that would be written, under the copy's names for the columns, so that a check can read them."""
        values = [
            fragment("{{ value }} AS {{ name }}", value=Fragment(f"written.c{n}"), name=Identifier(column.name))
            for n, column in enumerate(self.layout.columns)
        ]
        template = "SELECT {{ values }}, CAST(NULL AS TIMESTAMP) AS _deleted_at FROM {{ written }} AS written"
        return sql(template, values=join_with(", ", values), written=self._written_rows)

    @property
    def replaced_rows(self) -> Query:
        """The rows of the copy that would be replaced. Ask for them only if `replaces_rows`."""
        template = "SELECT * FROM {{ target }} AS stored WHERE {{ is_replaced }}"
        return sql(template, target=self.layout.copy.target, is_replaced=self._is_replaced)

    @property
    def written_keys(self) -> Query:
        """The keys of the rows that would be written, in the engine's form: k0, k1 and so on."""
        key = named_as_engine_key(engine_key_as_stored(self.layout, "written"))
        return sql("SELECT {{ key }} FROM {{ written }} AS written", key=key, written=self._written_rows)

    @property
    def replaced_keys(self) -> Query:
        """The keys of `replaced_rows`, in the engine's form. This does not read the copy."""
        key = named_as_engine_key(engine_key_as_stored(self.layout, "changed"))
        template = "SELECT {{ key }} FROM {{ changed_keys }} AS changed WHERE change != 'inserted'"
        return sql(template, key=key, changed_keys=self.changed_keys)

    @property
    def _written_rows(self) -> Query:
        """The staged rows that would change the copy, in its types."""
        if self.changed_keys is None:
            return self.staging.incoming_rows
        return sql_file(
            "feeds/keyed/written_rows.sql",
            incoming=self.staging.incoming_rows,
            changed_keys=self.changed_keys,
            same_key=same_key(self.layout, "changed", "incoming"),
        )

    @property
    def _is_replaced(self) -> Fragment:
        """The condition that the copy's row `stored` would be replaced."""
        assert self.changed_keys
        conditions = [
            _may_be_staged(self.staging, self.replaced_buckets),
            has_key_among(self.layout, self.changed_keys),
        ]
        return join_with(" AND ", conditions)


def plan_merge(work: WorkArea, staging: Staging, *, trusts_buckets: bool) -> Merge:
    """Compares the staged rows with the copy's rows of the same keys.

    A load trusts the buckets, and so reads only the partitions in which the staged keys belong. A proof does not,
    because it must also find a row that someone has written with a wrong bucket.
    """
    layout = staging.layout
    if not (layout.rows and staging.row_count):
        # The copy is empty or nothing was staged, so every staged row is new. A row with a value that the copy cannot
        # hold, a misfit, is not written.
        inserted = staging.row_count - staging.misfit_rows
        return Merge(staging, Counter(inserted=inserted) if inserted else Counter())

    uses_buckets = trusts_buckets and layout.is_partitioned_by_key
    changed_keys = _find_changed_keys(work, staging, _staged_buckets(work, staging) if uses_buckets else ())
    if not changed_keys.row_count:
        return Merge(staging, Counter(), changed_keys)
    bucket = bucket_of(layout, "changed") if uses_buckets else None
    changes, replaced_buckets = Counter[str](), list[int]()
    for row in work.rows(sql_file("feeds/keyed/change_counts.sql", changed_keys=changed_keys, bucket=bucket)):
        changes[row["change"]] = row["keys"]
        if row["change"] != "inserted":
            replaced_buckets += _parse_buckets(row["buckets"])
    return Merge(staging, changes, changed_keys, tuple(replaced_buckets))


def has_key_among(layout: Layout, keys: Relation) -> Fragment:
    """The condition that the copy's row `stored` has one of `keys`, whose columns c0, c1… have the copy's types."""
    equalities = [
        fragment("stored.{{ name }} = {{ value }}", name=Identifier(column.name), value=Fragment(f"listed.c{n}"))
        for n, column in enumerate(layout.key_columns)
    ]
    template = "EXISTS (SELECT 1 FROM {{ keys }} AS listed WHERE {{ same_key }})"
    return fragment(template, keys=keys, same_key=join_with(" AND ", equalities))


def _find_changed_keys(work: WorkArea, staging: Staging, buckets: tuple[int, ...]) -> WorkTable:
    """Each staged key whose row in the copy would change, with the kind of `change`.

    Only `buckets` of the copy are read, or all of it if that is empty.
    """
    layout = staging.layout
    non_key_columns = range(len(layout.keys), len(layout.columns))
    query = sql_file(
        "feeds/keyed/changed_keys.sql",
        incoming=staging.incoming_rows,
        stored=stored_rows(layout.copy.target, layout.columns, _may_be_staged(staging, buckets)),
        incoming_key=key_list(layout, "incoming"),
        paired_key=key_list(layout, "paired"),
        same_key=same_key(layout, "stored", "incoming"),
        differs=Fragment(any_of([f"incoming.c{n} IS DISTINCT FROM stored.c{n}" for n in non_key_columns])),
    )
    return work.build("changed_keys", query)


def _may_be_staged(staging: Staging, buckets: tuple[int, ...]) -> Fragment:
    """A condition on the copy's row `stored` that lets the warehouse skip the partitions and blocks of other keys."""
    conditions = []
    if buckets:
        conditions.append(is_in_buckets(buckets))
    # `key_range` has the lowest and the highest staged value of the key's first column.
    if staging.key_range:
        name, (lowest, highest) = Identifier(staging.layout.columns[0].name), staging.key_range
        template = "stored.{{ name }} BETWEEN {{ lowest }} AND {{ highest }}"
        conditions.append(fragment(template, name=name, lowest=lowest, highest=highest))
    return join_with(" AND ", conditions) if conditions else Fragment("TRUE")


def _staged_buckets(work: WorkArea, staging: Staging) -> tuple[int, ...]:
    """The buckets in which the staged keys belong."""
    template = "SELECT STRING_AGG(DISTINCT CAST({{ bucket }} AS STRING), ',') AS buckets FROM {{ rows }} AS incoming"
    [row] = work.rows(sql(template, bucket=bucket_of(staging.layout, "incoming"), rows=staging.incoming_rows))
    return _parse_buckets(row["buckets"])


def _parse_buckets(with_commas: str | None) -> tuple[int, ...]:
    return tuple(map(int, with_commas.split(","))) if with_commas else ()
