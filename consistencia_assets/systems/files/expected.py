"""What is known beforehand of files that other people send, and how their columns are found by it."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from consistencia_assets.systems.side import Kind


@dataclass(frozen=True)
class Expected:
    """The names tell the header, the sheet and the separator. A malformed row is set aside, and the rest are read."""

    # By name, what the cells should spell.
    columns: Mapping[str, Kind]
    most_bytes_unpacked: int
    most_cells: int

    def positions(self, header: Sequence[str]) -> Mapping[str, Sequence[int]]:
        """Where each name is, in any case. Failing that, whatever its accents and the signs between its words."""
        exact, loose = list(map(folded, header)), list(map(_loose, header))
        taken = set(map(folded, self.columns))
        return {
            name: [n for n, cell in enumerate(exact) if cell == folded(name)]
            or [n for n, cell in enumerate(loose) if cell and cell == _loose(name) and exact[n] not in taken]
            for name in self.columns
        }

    def lacking(self, header: Sequence[str]) -> list[str]:
        return [name for name, found in self.positions(header).items() if not found]


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


@lru_cache(256)
def _loose(name: str) -> str:
    letters = "".join(char for char in unicodedata.normalize("NFD", name.casefold()) if not unicodedata.combining(char))
    return " ".join(re.findall(r"[^\s_.:-]+", letters))
