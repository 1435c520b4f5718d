"""The functions of MySQL and MariaDB for the digests of `systems/digests.py`."""

from consistencia_assets.systems.digests import HASH_DIGITS, DigestSql
from consistencia_assets.systems.side import Field


class MySqlDigestSql(DigestSql):
    def irregular_conditions(self) -> list[str]:
        """The server makes NULL of any text that is longer than its limit, and a row's text could become so long.

        A value grows at most four times when it is converted to UTF-8 or to hexadecimal.
        """
        lengths = [f"COALESCE(LENGTH({value}), 0)" for column, value in self.columns if column.may_be_any_text]
        return [f"{' + '.join(lengths)} > @@max_allowed_packet DIV 8"] if lengths else []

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
