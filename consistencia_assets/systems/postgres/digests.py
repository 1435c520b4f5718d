"""PostgreSQL's functions for the digests of `systems/digests.py`."""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.systems.digests import HASH_DIGITS, DigestSql
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.sql.names import identifier


@dataclass(frozen=True)
class PostgresDigestSql(DigestSql):
    # The database's encoding is UTF-8, so a text needs no conversion before it is measured.
    is_unicode: bool
    server_version: int

    def text(self, value: str) -> str:
        return f'({value})::text COLLATE "C"'

    def integer(self, value: str) -> str:
        return f"({value})::int8"

    def quotient(self, dividend: str, divisor: int) -> str:
        return f"{dividend} / {divisor}"

    def hash(self, text: str) -> str:
        """`textsend` gives the text in the session's encoding, which is UTF-8."""
        first_bytes, bits = f"substr(sha256(textsend({text})), 1, 8)", 4 * HASH_DIGITS
        if self.server_version >= 18:
            # The cast from bytes, which older versions lack, takes an eighth off the whole query.
            return f"(({first_bytes}::int8 >> {64 - bits}) & {2**bits - 1})"
        return f"('x' || encode({first_bytes}, 'hex'))::bit({bits})::int8"

    def byte_length(self, text: str) -> str:
        return f"octet_length({text if self.is_unicode else f'textsend({text})'})"

    def microseconds(self, field: Field, value: str) -> str:
        if self.server_version >= 18:
            # PostgreSQL stores the microseconds since the year 2000.
            return f"({'timestamp' if field.lacks_zone else 'timestamptz'}_send({value})::int8 + 946684800000000)"
        # `date_part` is faster than `extract`. Its float has every microsecond only for times near 1970.
        name = identifier(field.name)
        near = f"(date_part('epoch', {name}) * 1e6)::int8"
        far = f"(extract(epoch FROM {value}) * 1000000)::int8"
        return f"CASE WHEN {name} BETWEEN '1902-01-01' AND '2037-12-31' THEN {near} ELSE {far} END"

    def without_trailing_zeros(self, field: Field, value: str) -> str:
        """PostgreSQL prints a `real` and a time of day without them."""
        is_numeric = field.kind == "decimal" and not field.is_float32
        return f"trim_scale({identifier(field.name)}::numeric)" if is_numeric else self.text(value)

    def number(self, value: str) -> str:
        """CONCAT_WS prints a number faster than a cast does."""
        return value

    def is_null(self, field: Field, value: str) -> str:
        """This spares converting the value a second time.

        Unlike IS NULL, it does not take a record of NULLs for NULL.
        """
        return f"{identifier(field.name)} IS NOT DISTINCT FROM NULL"

    def concat(self, texts: Sequence[str]) -> str:
        """PostgreSQL's own CONCAT would skip a NULL."""
        return f"({' || '.join(texts)})"
