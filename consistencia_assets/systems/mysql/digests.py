"""The functions of MySQL and MariaDB for the digests of `systems/digests.py`."""

from consistencia_assets.systems.digests import HASH_DIGITS, DigestSql
from consistencia_assets.systems.side import Field


class MySqlDigestSql(DigestSql):
    def text(self, value: str) -> str:
        return f"CONVERT({value} USING utf8mb4)"

    def integer(self, value: str) -> str:
        return f"CAST({value} AS SIGNED)"

    def quotient(self, dividend: str, divisor: int) -> str:
        return f"{dividend} DIV {divisor}"

    def hash(self, text: str) -> str:
        return f"CAST(CONV(LEFT(SHA2({text}, 256), {HASH_DIGITS}), 16, 10) AS SIGNED)"

    def byte_length(self, text: str) -> str:
        return f"LENGTH({text})"

    def microseconds(self, field: Field, value: str) -> str:
        return f"TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', {value})"

    def without_trailing_zeros(self, field: Field, value: str) -> str:
        text = self.text(value)
        return f"IF(LOCATE('.', {text}), TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {text})), {text})"

    def hexadecimal(self, value: str) -> str:
        return f"LOWER({self.text(f'HEX({value})')})"
