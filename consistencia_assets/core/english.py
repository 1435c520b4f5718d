"""English for the Spanish column names and values that the ledgers store. Screens and the English views both use it.

Stored tables and `--json` keep the Spanish, so a row is translated only as it is shown. Only our own rows may be
translated, since a user's table can have a column with one of these names.
"""

from collections.abc import Mapping
from typing import Any

_KINDS = {"faltante": "missing", "diferente": "different", "duplicado": "duplicated", "excedente": "surplus"}
_RESULTS = {
    "completo": "complete",
    "incompleto": "incomplete",
    "repetido": "repeated",
    "cargado": "loaded",
    "fallido": "failed",
}
# By the stored name of a column, the English for each of its values.
VALUES = {
    "tipo": _KINDS,
    "estado": {
        "abierto": "open",
        "en_reproceso": "sent for repair",
        "agotado": "out of attempts",
        "aceptado": "acknowledged",
        "resuelto": "mended",
        "vencido": "expired",
    },
    "evidencia": {"encontrado": "found", "eliminado": "deleted at the source", "vencido": "expired"},
    "resultado": _RESULTS,
}
# The English for the name of each stored column, and of each count of gaps.
NAMES = {
    "rfc": "group",
    "clave": "key",
    "tipo": "kind",
    "columnas": "columns",
    "estado": "state",
    "evidencia": "evidence",
    "dias": "days",
    "persistente": "persistent",
    "intentos": "attempts",
    "aceptado_por": "acknowledged_by",
    "aceptado_en": "acknowledged_at",
    "aceptado_hasta": "acknowledged_until",
    "motivo": "reason",
    "resultado": "result",
    "completo": "complete",
    "actual": "is_current",
    "faltantes": "missing",
    "diferentes": "different",
    "duplicados": "duplicated",
    "excedentes": "surplus",
    "nuevos": "new",
    "abiertos": "open",
    "persistentes": "persistent",
    "en_reproceso": "sent_for_repair",
    "agotados": "out_of_attempts",
    "aceptados": "acknowledged",
    "en_masa": "of_a_mass_loss",
    "resueltos": "mended",
    "vencidos": "expired",
}


def english_name(column: str) -> str:
    """The English for a stored column's name, such as "state" for `estado`. Any other name stays as it is."""
    return NAMES.get(column, column)


def english_value(column: str, value: Any) -> Any:
    """The English for a value of that stored column, such as "failed" for the `resultado` fallido."""
    return VALUES[column].get(value, value) if column in VALUES else value


def in_english(row: Mapping[str, Any], group_heading: str = "group") -> dict[str, Any]:
    """One of our rows with its names and values in English. The column `rfc` gets the name `group_heading`."""
    return {
        group_heading if column == "rfc" else english_name(column): english_value(column, value)
        for column, value in row.items()
    }
