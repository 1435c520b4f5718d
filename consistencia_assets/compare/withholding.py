"""A failure's cause reaches alerts and Dagster, where no value may. A database quotes the value that it fails on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from consistencia_assets.core.errors import Refused, SystemFault

# What each system says before the value.
_BEFORE_A_VALUE = re.compile(
    r"DuckDB failed: (Conversion|Invalid Input|Out of Range) Error"
    r"|PostgreSQL failed to read .*?(?=: \"|(?<=value) \"|(?<=zone) \")"
    r"|BigQuery failed: .*?(Bad \w+ value|Invalid (time|date|\w*NUMERIC|input)\w*|overflow|by zero|to parse|Mismatch)"
)


class QuotesValues(Refused):
    def __init__(self, message: str, without_them: str) -> None:
        super().__init__(message)
        self.without_them = without_them


@contextmanager
def values_withheld() -> Iterator[None]:
    try:
        yield
    except QuotesValues as refusal:
        raise Refused(refusal.without_them) from None
    except SystemFault as fault:
        if not (start := _BEFORE_A_VALUE.match(str(fault))):
            raise
        message = (
            f"{start[0]}. The rest is left out, since it may quote a value."
            " Check the casts and functions in `where` or `checks`, or in a side that is a view."
        )
        remedy = "correct the value or the expression that fails on it"
        raise SystemFault(fault.system, message, transient=fault.transient, remedy=remedy) from None
