"""The engine, which compares two sides key by key inside the warehouse.

`diff`, declared comparisons, feeds and the invoice layers all run through it. They differ only in their `Sides`.
"""

from dataclasses import dataclass
from typing import Generic

from consistencia_assets.compare.differences import find_differences
from consistencia_assets.compare.first_pass import run_first_pass
from consistencia_assets.compare.sides import FindingsT, LookupT, ReadT, SecondLook, Sides
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Engine(Generic[ReadT, LookupT, FindingsT]):
    """Compares the two `sides` with queries in `work`. The type parameters are those of `Sides`."""

    work: WorkArea
    sides: Sides[ReadT, LookupT, FindingsT]

    def compare(self, gaps: Relation | None = None) -> FindingsT:
        """Compares the sides in full, and returns the findings into which `sides` explains the verdicts.

        Both sides may be written to during the run, so a key that does not match in the first pass is only a suspect.
        The second look asks the live sides for each suspect again, and also for the keys of the open `gaps`.
        """
        sides = self.sides
        first_read = sides.read()
        # With `has_versions`, each row has a number that grows when its record changes, which shows an outdated copy.
        first_pass = run_first_pass(self.work, sides.key, first_read, has_versions=sides.has_versions)
        # With no key to look up, the sides may give their findings without a second look.
        if gaps is None and not first_pass.has_suspects and (findings := sides.explain_match(first_read, first_pass)):
            return findings
        lookup = sides.look_up(self._keys_to_look_up(first_pass.suspects, gaps), first_read)
        return sides.explain(first_read, first_pass, self.judge(lookup))

    def look_up_gaps(self, gaps: Relation) -> SecondLook[LookupT]:
        """The second look by itself, for the keys of open gaps. Neither side is read in full."""
        return self.judge(self.sides.look_up(self._keys_to_look_up(None, gaps), None))

    def judge(self, lookup: LookupT) -> SecondLook[LookupT]:
        """Gives each key of the lookup its verdict, and finds the columns whose values differ."""
        verdicts, differences = self.work.together(
            lambda: self._build_verdicts(lookup.keys, lookup.source, lookup.target),
            lambda: find_differences(self.work, self.sides.key, self.sides.values(lookup), lookup.value_pairs),
        )
        return SecondLook(lookup, verdicts, differences)

    def _keys_to_look_up(self, suspects: Relation | None, gaps: Relation | None) -> Query:
        """Each key of the suspects and the gaps once, with what the first pass saw of it."""
        return sql_file("compare/keys_to_look_up.sql", key=self.sides.key, suspects=suspects, gaps=gaps)

    def _build_verdicts(self, keys: WorkTable, source: Relation, target: Relation) -> WorkTable:
        """A row for each key, with how many rows each live side has, and whether the key is missing or surplus."""
        key, has_versions = self.sides.key, self.sides.has_versions
        query = sql_file(
            "compare/verdicts.sql", key=key, keys=keys, source=source, target=target, has_versions=has_versions
        )
        return self.work.build("verdicts", query)
