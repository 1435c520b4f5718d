"""The way to show gaps that suits any layer: counted by kind and column, and then the oldest with their values.

The kinds, the headings and the values are those that `run` prints.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from consistencia_assets.compare.tables.differences import with_both_values, without_values
from consistencia_assets.core.display import Line, TitledTable
from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.core.times import show
from consistencia_assets.tracking.investigation.investigation import Investigation
from consistencia_assets.tracking.investigation.sections import MOST_LISTED, Description, without_needless_columns
from consistencia_assets.tracking.investigation.tally import KIND_NAMES, Tally
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql_file


@dataclass(frozen=True)
class ByKindAndAge:
    """Describes gaps for the command `investigate`, in every layer that has no way of its own to describe them."""

    def describe(self, found: Investigation, layers: Sequence[Layer], *, in_detail: bool) -> Description:
        """The counts by kind in a sentence, then those by layer and by column, and the oldest gaps."""
        names = [layer.name for layer in layers]
        tally, values, work = found.tally.of(names), found.values, found.work
        by_column, oldest = work.together(
            lambda: work.rows(sql_file("tracking/investigation/gaps_by_column.sql", values=values, layers=names)),
            lambda: work.rows(
                sql_file("tracking/investigation/oldest_gaps.sql", values=values, layers=names, most=MOST_LISTED)
            ),
        )

        def table(title: str, rows: Sequence[Row], more: int = 0) -> TitledTable:
            return TitledTable(title, without_needless_columns(rows, has_one_layer=len(names) == 1), len(rows), more)

        columns = [{"layer": row["layer"], "column": row["column_name"], "keys": row["keys"]} for row in by_column]
        examples = [_example(row, in_detail=in_detail) for row in oldest]
        return Description(
            [Line(_headline(found, tally), "bold"), _age_and_states(found, tally)],
            sections=[
                table("By layer", _by_layer(tally) if len(names) > 1 else []),
                table("By column", columns),
                table("The oldest", examples, more=oldest[0]["in_all"] - len(oldest)),
            ],
            next_steps=list(_next_steps(layers)),
        )


def _headline(found: Investigation, tally: Tally) -> str:
    """A sentence such as "orders has 3 open gaps: 2 missing and 1 different."."""
    kinds = join_with_and([f"{gaps:,} {kind}" for kind, gaps in tally.by_kind.items()])
    names, groups = tally.layers, found.question.groups
    where = f" in {join_with_and(groups)}" if groups else ""
    if found.question.from_last_run:
        runs = f"run of {names[0]}" if len(names) == 1 else f"runs of {len(names):,} layers"
        return f"The last {runs} saw {count_of(tally.gaps, 'gap')}{where}: {kinds}."
    subject = f"{names[0]} has" if len(names) == 1 else f"{len(names):,} layers have"
    return f"{subject} {count_of(tally.gaps, 'open gap')}{where}: {kinds}."


def _age_and_states(found: Investigation, tally: Tally) -> str:
    first_seen = show(tally.first_seen, found.systems.settings.timezone)
    return f"{'It' if tally.gaps == 1 else 'The oldest'} was first seen at {first_seen}. {tally.describe_states()}"


def _by_layer(tally: Tally) -> list[Row]:
    """A row for each layer, with a count for each kind that any of them has."""
    none = dict.fromkeys(tally.by_kind, 0)
    return [{"layer": name, **none, **tally.of([name]).by_kind} for name in tally.layers]


def _example(gap: Row, *, in_detail: bool) -> Row:
    """A row of oldest_gaps.sql, as `run` would show the finding."""
    finding = {**gap, "record_key": gap["clave"], "kind": KIND_NAMES[gap["tipo"]]}
    # No value is stored for a key that one side lacks, nor for any key with `show_values: false`.
    if gap["expected"] is None and gap["found"] is None:
        shown = {**without_values(finding), "source": None, "target": None}
    else:
        shown = with_both_values(finding)
    days = {"days seen": gap["dias"]} if in_detail else {}
    return {"layer": gap["layer"], "group": gap["group_name"], **shown, **days}


def _next_steps(layers: Sequence[Layer]) -> Iterator[str]:
    for layer in layers:
        if layer.repair:
            yield f"Next, for {layer.name}: consistencia reprocess --layer {layer.name}"
    if not all(layer.writes_its_copy or layer.repair for layer in layers):
        yield "Next: mend the copy, then consistencia verify"
    if feeds := [layer.name for layer in layers if layer.writes_its_copy]:
        yield f"Next: a feed's own run mends its copy: consistencia run {feeds[0] if len(feeds) == 1 else '--feeds'}"
