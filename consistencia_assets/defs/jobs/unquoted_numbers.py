"""Refuses a number from the launchpad that may have been typed as another key or group.

The launchpad reads YAML 1.1, in which `010` is the number 8, `12:30` is 750, and `+52` is 52. What was typed is lost.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import yaml

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.ledgers import SIGHTINGS
from consistencia_assets.warehouse.interface import Identifier
from consistencia_assets.warehouse.sql import Relation, sql_file
from consistencia_assets.warehouse.work import WorkArea, temporary_work

# Matches at least every text that YAML reads as a whole number and that is not that number's plain digits, alone or as
# a part of a key of several columns. It only keeps the other keys from being downloaded.
_MAY_BE_CHANGED = r'(^|")([-+]?0[0-9a-fA-Fx_]+|[+][0-9_:]+|-0|-?[0-9]+[_:][0-9_:]*)("|$)'
_YAML = yaml.SafeLoader("")


def require_unambiguous_numbers(
    systems: Systems, layers: Sequence[Layer], keys: Sequence[object], groups: Sequence[object]
) -> None:
    """Raises if a number among the keys or the groups may stand for an open key or a known group with another text."""
    keys, groups = list(filter(_has_a_number, keys)), list(filter(_has_a_number, groups))
    if not (keys or groups) or not (gaps := gaps_of(systems, layers)).exist:
        return
    with temporary_work(systems.warehouse) as work:
        if keys:
            _refuse_any("record_keys", keys, _number_like(work, layers, gaps.own_states(), "clave", "uuid", "id"))
        if groups:
            _refuse_any("groups", groups, _number_like(work, layers, systems.report_dataset.table(SIGHTINGS), "rfc"))
            for layer in layers:
                for known in layer.published_groups(systems):
                    _refuse_any("groups", groups, known)


def _has_a_number(value: object) -> bool:
    return any(map(_has_a_number, value)) if isinstance(value, list) else type(value) is int


def _number_like(work: WorkArea, layers: Sequence[Layer], rows: Relation, *columns: str) -> Iterator[str]:
    query = sql_file(
        "tracking/gaps/number_like.sql",
        rows=rows,
        layers=[layer.name for layer in layers],
        columns=list(map(Identifier, columns)),
        pattern=_MAY_BE_CHANGED,
    )
    return work.column(work.build("number_like", query), "name")


def _refuse_any(field: str, given: Sequence[object], stored: Iterable[str]) -> None:
    """Raises if one of the `stored` texts, typed without quotes, would have arrived as one of the `given` values."""
    keys = [value if isinstance(value, list) else [value] for value in given]
    for text in stored:
        parts = _parts_of(text)
        numbers = list(map(_as_yaml_number, parts))
        for key in keys:
            is_another = len(key) == len(parts) and list(map(str, key)) != parts
            if is_another and all(value in forms for value, *forms in zip(key, parts, numbers, strict=True)):
                raise BadRequest(
                    f"Put quotes around the numbers in `{field}`, as in ['010'] or ['8']. Without them YAML reads 010"
                    " as 8, 12:30 as 750 and +52 as 52, and one of the numbers may stand for such a text here."
                )


def _parts_of(text: str) -> list[str]:
    """The texts of a stored key. One of several columns is stored as a JSON list."""
    if text.startswith("["):
        with suppress(ValueError):
            return list(map(str, json.loads(text)))
    return [text]


def _as_yaml_number(text: str) -> int | None:
    """The whole number that YAML makes of the text if it has no quotes, or None."""
    tag = _YAML.resolve(yaml.ScalarNode, text, (True, False))
    if tag == "tag:yaml.org,2002:int":
        # YAML takes `0x_` for a number, and then cannot read it.
        with suppress(ValueError):
            return int(_YAML.construct_yaml_int(yaml.ScalarNode(tag, text)))
    return None
