"""Plain English for the columns of the invoice layers' reports, whose names are the users' own."""

from consistencia_assets.invoices.report import OUTSIDE, outside

# Each layer has its own name for the same count. `bq` is BigQuery, that is, the log or the table of line items, and
# `elk` is the index.
_IN_THE_WINDOW = {
    **dict.fromkeys(("bq_uuid", "syntage_count", "esperados"), "Expected"),
    "bq_count": "In the warehouse",
    **dict.fromkeys(("elk_count", "model_count", "en_destino"), "In the copy"),
    "presentes": "Present",
    "colision_otro_rfc": "Under the other party",
    "podados": "Pruned",
    "pendientes": "Not due yet",
    "faltantes": "Missing",
    "diferentes": "Wrong value",
    "excedente": "Surplus",
    "desactualizados": "Out of date",
    "duplicados": "Duplicated",
    "indice_incorrecto": "In the wrong index",
    "cuadra": "Matches",
    "tipo": "Kind",
    "estado": "State",
}
REPORT_LABELS = {
    **_IN_THE_WINDOW,
    **{outside(name): f"{label} outside the window" for name, label in _IN_THE_WINDOW.items()},
    OUTSIDE: "Judged outside the window",
}
