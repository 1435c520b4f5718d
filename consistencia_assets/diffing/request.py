"""What a person asks of `diff` besides its two sides, and the comparison that this makes of two tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal, InvalidOperation
from typing import Any, Self

from consistencia_assets.compare.comparison import Comparison, Pairing
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.systems.side import Side


@dataclass(frozen=True)
class Request:
    # With no key, the source's primary key is taken.
    key: tuple[Pairing, ...] = ()
    # The only columns to compare. With none, every column of the source is.
    columns: tuple[Pairing, ...] = ()
    ignore: tuple[str, ...] = ()
    tolerances: tuple[Pairing, ...] = ()
    # A condition that limits the rows of both sides.
    where: str | None = None
    # The options that say how a file writes its numbers, dates and cells.
    file_format: Mapping[str, Any] = field(default_factory=dict)

    def comparison(self, source: Side, target: Side, key: Sequence[str]) -> Comparison:
        """The comparison of the two sides by that key. With an empty key, it is one of whole rows."""
        if self.tolerances and not key:
            raise BadRequest(f"A tolerance needs a key, and {source.label} has no primary key. Name one with --key.")
        # A list of pairings limits the comparison to those columns, and None compares them all. A key that has another
        # name in the target must be listed too, but a list that has nothing else sets no limit.
        pairings = (*(column for column in self.key if column.target), *self.columns) or None
        return Comparison(source, target, tuple(key), pairings, self.ignore, adjusted=self.tolerances)

    @property
    def named_columns(self) -> set[str]:
        """The columns that are ignored or have a tolerance, and those of the key, in lower case."""
        return {name.casefold() for name in (*self.ignore, *(one.name for one in (*self.key, *self.tolerances)))}

    def for_a_table(self, in_source: Iterable[str]) -> Self:
        """The request for one table of a schema, without the columns that this table does not have."""
        present = {name.casefold() for name in in_source}
        return replace(
            self,
            key=self.key if all(column.name.casefold() in present for column in self.key) else (),
            ignore=tuple(name for name in self.ignore if name.casefold() in present),
            tolerances=tuple(column for column in self.tolerances if column.name.casefold() in present),
        )


def split_names(typed: Iterable[str]) -> tuple[str, ...]:
    """The names in the values of a repeated option, each of which may have several with commas between them."""
    return tuple(name.strip() for argument in typed for name in argument.split(",") if name.strip())


def parse_pairings(names: Iterable[str]) -> tuple[Pairing, ...]:
    """Parses names of columns. `amount=amount_mxn` is a column that has another name in the target."""
    parts = (name.partition("=") for name in names)
    return tuple(Pairing(name.strip(), target.strip() or None) for name, _, target in parts)


def parse_tolerance(column: str, amount: object) -> Pairing:
    """A column's tolerance. A float stands for its shortest decimal."""
    try:
        if column.strip() and 0 <= (tolerance := Decimal(str(amount).strip())) <= 10**30:
            return Pairing(column.strip(), tolerance=tolerance)
    except InvalidOperation:
        pass
    raise BadRequest(
        "A tolerance is a column and a number that is not negative, with a decimal point, as in total=0.01."
    )
