"""Queries that count things that are wrong by kind and by column, and pick a few of each kind."""

from consistencia_assets.core.shown_keys import FEW_KEYS
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file


def examples_by_kind(wrong: Relation, *apart: str) -> Query:
    """examples.sql describes the input and the result. `apart` names further columns by which to count apart."""
    return sql_file(
        "tracking/gaps/examples.sql", wrong=wrong, apart=Fragment(", ".join([*apart, "kind"])), few=FEW_KEYS
    )


def gap_examples(states: Relation) -> Query:
    """`examples_by_kind` of the unacknowledged gaps, apart for each layer and for each check that they may fail."""
    gaps = sql_file("tracking/gaps/unacknowledged.sql", states=states)
    return examples_by_kind(gaps, "layer", "is_persistent", "is_unexplained")


def seen_examples(seen: Relation) -> Query:
    """`examples_by_kind` of the keys that a run saw missing or wrong. `seen` has the columns of SEEN_GAPS."""
    template = "SELECT clave AS record_key, tipo AS kind, columnas AS column_names FROM {{ seen }}"
    return examples_by_kind(sql(template, seen=seen))
