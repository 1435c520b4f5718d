"""What the engine asks of the two sides that it compares.

`TableSides`, in `compare/tables/`, is any two tables, files or indices. Each invoice layer has a `Sides` of its own.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.first_pass import FirstPass, FirstRead
from consistencia_assets.compare.key import Key
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Relation


@dataclass(frozen=True)
class Lookup:
    """What the live sides answered when they were asked for some keys.

    A subclass adds the further tables that its sides need in order to explain the verdicts.
    """

    # The keys that were looked up, each with what the first pass saw of it: `seen_in_source`, `seen_in_target` and
    # `repeated_in_target`.
    keys: WorkTable
    # The rows that each side has for those keys now, at any date. Each has the key's columns, `in_window` (the run
    # covers this row), `due` (the row is old enough to be judged) and, if the sides have versions, `version`.
    source: Relation
    target: Relation
    # A row for each key whose values are to be compared, with the source's as expected0, expected1 and so on, and the
    # target's as found0, found1 and so on.
    value_pairs: Relation


ReadT = TypeVar("ReadT", bound=FirstRead)
LookupT = TypeVar("LookupT", bound=Lookup)
FindingsT = TypeVar("FindingsT")


@dataclass(frozen=True)
class SecondLook(Generic[LookupT]):
    """What the engine concluded from a lookup."""

    lookup: LookupT
    # A row for each key that was looked up, with `is_missing`, `is_surplus` and more. verdicts.sql describes them.
    verdicts: WorkTable
    # A row for each key and column whose values differ. differences.sql describes the columns.
    differences: WorkTable


class Sides(ABC, Generic[ReadT, LookupT, FindingsT]):
    """The source and the target of one run.

    The type parameters are what `read`, `look_up` and `explain` return. The engine passes each on to the next.
    """

    # Whether each row has a `version`, a number that grows when the record changes. The engine then also tells which
    # rows of the target are older than the source's.
    has_versions: ClassVar[bool] = False

    @property
    @abstractmethod
    def key(self) -> Key: ...

    @abstractmethod
    def read(self) -> ReadT:
        """Reads every row of both sides that the run covers."""

    @abstractmethod
    def look_up(self, keys: Query, first_read: ReadT | None) -> LookupT:
        """Asks the live sides for these keys, which have the columns of `Lookup.keys`.

        `first_read` is None when only open gaps are being checked, and the sides have not been read in full.
        """

    @abstractmethod
    def values(self, lookup: LookupT) -> Values:
        """The columns that are compared in the lookup's `value_pairs`."""

    @abstractmethod
    def explain(self, first_read: ReadT, first_pass: FirstPass, second_look: SecondLook[LookupT]) -> FindingsT:
        """Turns the verdicts into findings. This is where an absent key may turn out to have an innocent cause."""

    def explain_match(self, first_read: ReadT, first_pass: FirstPass) -> FindingsT | None:
        """The findings of a run with no suspect and no open gap, or None if even such a run needs a second look."""
        return None
