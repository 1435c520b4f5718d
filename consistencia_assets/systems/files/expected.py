"""What a mail feed declares about the files that people send it, and how a file's columns are matched to that."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from consistencia_assets.systems.side import Kind


@dataclass(frozen=True)
class Expected:
    """The columns that a file should have, and the limits on its size.

    A reader that is given this uses the names to find the header, the sheet and the separator. It also sets a malformed
    row aside and reads the rest, where it would otherwise raise.
    """

    # For each column's name, the kind that its cells should parse as.
    columns: Mapping[str, Kind]
    most_bytes_unpacked: int
    most_cells: int

    def positions(self, header: Sequence[str]) -> Mapping[str, Sequence[int]]:
        """For each expected name, the positions of the header's cells that match it.

        A cell matches in any letter case. If none does, accents and the signs between words are ignored too.
        """
        exact, loose = list(map(fold_name, header)), list(map(_loose_name, header))
        # A cell that is exactly one expected name must not also match another loosely.
        taken = set(map(fold_name, self.columns))
        return {
            name: [n for n, cell in enumerate(exact) if cell == fold_name(name)]
            or [n for n, cell in enumerate(loose) if cell and cell == _loose_name(name) and exact[n] not in taken]
            for name in self.columns
        }

    def missing_from(self, header: Sequence[str]) -> list[str]:
        """The expected names that the header does not have."""
        return [name for name, found in self.positions(header).items() if not found]


def fold_name(name: str) -> str:
    """The name in a form that ignores letter case, extra spaces, and how an accent is encoded."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


@lru_cache(256)
def _loose_name(name: str) -> str:
    """The name in lower case and without accents, with a single space for any signs between its words."""
    letters = "".join(char for char in unicodedata.normalize("NFD", name.casefold()) if not unicodedata.combining(char))
    return " ".join(re.findall(r"[^\s_.:-]+", letters))
