"""`Tally`, the numbers of investigated gaps by layer, kind and state, from which a conclusion is worded."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.core.english import VALUES
from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.warehouse.interface import Row

# Each kind of gap as the ledgers store it and as `run` calls it, in the order in which `run` shows them.
KIND_NAMES = dict(sorted(VALUES["tipo"].items(), key=lambda names: KINDS.index(names[1])))


@dataclass(frozen=True)
class Tally:
    # The rows of gap_counts.sql.
    rows: Sequence[Row]

    def of(self, layers: Collection[str]) -> "Tally":
        """The part that is of the layers with these names."""
        return Tally([row for row in self.rows if row["layer"] in layers])

    @property
    def gaps(self) -> int:
        return sum(row["gaps"] for row in self.rows)

    @property
    def first_seen(self) -> datetime:
        """When the oldest gap was first seen. There must be a gap."""
        first: datetime = min(row["first_seen"] for row in self.rows)
        return first

    @property
    def layers(self) -> list[str]:
        """The names of the layers that have gaps, the one with most first."""
        sizes = self._sum_by("layer")
        return sorted(sizes, key=lambda name: (-sizes[name], name))

    @property
    def by_kind(self) -> dict[str, int]:
        """The number of gaps of each kind that has any, by the kind's name in English."""
        sizes = self._sum_by("tipo")
        return {name: sizes[stored] for stored, name in KIND_NAMES.items() if stored in sizes}

    def describe_states(self) -> str:
        """A sentence such as "3 are sent for repair and 1 is acknowledged.", or "" if every gap is simply open."""
        sizes = self._sum_by("estado")
        del sizes["abierto"]
        states = VALUES["estado"].items()
        parts = [f"{count_of(sizes[state], 'is', 'are')} {name}" for state, name in states if sizes[state]]
        return f"{join_with_and(parts)}." if parts else ""

    def _sum_by(self, column: str) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for row in self.rows:
            sizes[row[column]] += row["gaps"]
        return sizes
