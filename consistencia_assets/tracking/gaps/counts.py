"""How many gaps there are, by layer and by group, from one query."""

from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.warehouse.interface import Row

_OF_A_GROUP = ("abiertos", "persistentes", "en_reproceso", "agotados", "aceptados", "en_masa")
_OF_A_LAYER = (
    *("abiertos", "sin_explicar", "persistentes", "en_reproceso", "agotados", "aceptados", "resueltos", "vencidos"),
    *("persistentes_alguna_vez", "agotados_alguna_vez", "ya_no_aceptados", "abiertos_alguna_vez_persistentes"),
    *("en_masa", "danados", "danados_alguna_vez"),
)


@dataclass(frozen=True)
class GapCounts:
    # Of tracking/gaps/by_group.sql.
    rows: Sequence[Row] = ()

    def open_by_group(self, layer: str | None = None) -> list[Row]:
        """The worst first."""
        rows = (row for row in self.rows if row["abiertos"] and layer in (None, row["layer"]))
        return [{name: row[name] for name in ("layer", "rfc", *_OF_A_GROUP)} for row in rows]

    def by_layer(self) -> list[Row]:
        layers: dict[str, Row] = {}
        for row in self.rows:
            sums = layers.setdefault(row["layer"], dict.fromkeys((*_OF_A_LAYER, "ultima_caducidad"), 0))
            sums |= {name: sums[name] + row[name] for name in _OF_A_LAYER}
            sums["ultima_caducidad"] = max(sums["ultima_caducidad"], row["ultima_caducidad"])
        return [{"layer": name, **layers[name]} for name in sorted(layers)]
