"""How many gaps there are, by layer and by group. by_group.sql makes the counts, and defines each one.

Besides the counts on the architecture page, there are those of gaps being repaired (`en_reproceso`), out of attempts
(`agotados`), acknowledged (`aceptados`), resolved (`resueltos`), expired (`vencidos`), no longer acknowledged
(`ya_no_aceptados`), and acknowledged but now wrong in a further column (`danados`). `alguna_vez` in a name means
"ever". `ultima_caducidad` is the last time at which the acknowledgement of a persistent gap ran out.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from consistencia_assets.core.text import count_of
from consistencia_assets.warehouse.interface import Row

# The counts that are given for a group, and those that are added up for a layer.
_OF_A_GROUP = ("abiertos", "persistentes", "en_reproceso", "agotados", "aceptados", "en_masa")
_OF_A_LAYER = (
    *("abiertos", "sin_explicar", "persistentes", "en_reproceso", "agotados", "aceptados", "resueltos", "vencidos"),
    *("persistentes_alguna_vez", "agotados_alguna_vez", "ya_no_aceptados", "abiertos_alguna_vez_persistentes"),
    *("en_masa", "danados", "danados_alguna_vez"),
)


@dataclass(frozen=True)
class GapCounts:
    """Counts of gaps by layer and group, from which several summaries can be taken without another query."""

    # A row for each layer and group that has open gaps, and one with no group for each layer's closed gaps.
    rows: Sequence[Row] = ()
    # Gives the rows of `gap_examples` for the same layers. Only a failed check needs them, so it reads on first use.
    examples: Callable[[], Sequence[Row]] = field(default=tuple, compare=False, repr=False)

    def open_by_group(self, layer: str | None = None) -> list[Row]:
        """A row for each group that has open gaps, in one layer or in all. The worst group comes first."""
        rows = (row for row in self.rows if row["abiertos"] and layer in (None, row["layer"]))
        return [{name: row[name] for name in ("layer", "rfc", *_OF_A_GROUP)} for row in rows]

    def by_layer(self) -> list[Row]:
        """A row for each layer that has gaps, with the sums of its counts and its latest `ultima_caducidad`."""
        layers: dict[str, Row] = {}
        for row in self.rows:
            sums = layers.setdefault(row["layer"], dict.fromkeys((*_OF_A_LAYER, "ultima_caducidad"), 0))
            sums |= {name: sums[name] + row[name] for name in _OF_A_LAYER}
            sums["ultima_caducidad"] = max(sums["ultima_caducidad"], row["ultima_caducidad"])
        return [{"layer": name, **layers[name]} for name in sorted(layers)]


@dataclass(frozen=True)
class OpenGaps:
    """How many gaps are open, by whether an acknowledgement covers them."""

    unacknowledged: int
    acknowledged: int
    # True if each finding of the run has been compared with the acknowledgements, and is covered by one.
    cover_the_findings: bool = field(default=False, compare=False)
    # The counts that these two numbers were taken from, kept so that the Dagster run's checks and alerts need not count
    # again. None unless they include every layer of that run.
    counts: GapCounts | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, by_group: Sequence[Row]) -> "OpenGaps":
        """Adds up rows that have the counts `abiertos` (open) and `aceptados` (of those, acknowledged)."""
        in_all, acknowledged = (sum(row[name] for row in by_group) for name in ("abiertos", "aceptados"))
        return cls(in_all - acknowledged, acknowledged)

    def need_attention(self, found: int, summary: Row) -> bool:
        """Whether a person should look at a run that had `found` findings and that summary, and left these gaps.

        A finding that is published late may have no open gap, so it is not enough that every open gap is acknowledged.
        A row without a key always needs attention: it cannot be a gap, so it cannot be acknowledged.
        """
        return bool(self.unacknowledged or summary.get("no_key") or (found and not self.cover_the_findings))

    def __str__(self) -> str:
        if self.acknowledged:
            return f"{count_of(self.unacknowledged, 'open gap')}, {self.acknowledged:,} acknowledged"
        return f"{count_of(self.unacknowledged, 'open gap')}"
