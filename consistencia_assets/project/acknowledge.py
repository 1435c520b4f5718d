"""Records that a gap, or a client, is known and accepted: it is still counted, and raises no alarm."""

import json
import uuid
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.times import MEXICO_CITY, local_date
from consistencia_assets.feeds.mail.quarantine import GAP_ID_PREFIX
from consistencia_assets.invoices.keys import invoice_spellings, typed_rfcs
from consistencia_assets.project.project import Project
from consistencia_assets.store.work import WorkArea, scratch_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.tracking.layers.layer import Layer, gaps_of, require_a_run
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, LEDGERS, ledger_lock
from consistencia_assets.warehouse.adoption import adopt
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.publishing import insert

_LONGEST_TEXT = 1000


@dataclass(frozen=True)
class Acknowledgement:
    keys: Sequence[str]
    # With keys they narrow those. Alone, they cover each client's later gaps too.
    groups: Sequence[str]
    layer: Layer | None
    reason: str
    by: str
    # Its last day in force.
    until: date | None = None
    undo: bool = False

    def __post_init__(self) -> None:
        if not (self.keys or self.groups or self.layer):
            raise BadRequest("Name a gap by its KEY, a client with --rfc, or a layer's open gaps with --layer.")
        if not all(key.strip() for key in self.keys):
            raise BadRequest("A key was given, but it is blank.")
        if not (self.reason.strip() or self.undo):
            raise BadRequest("Give a --reason, such as 'the client has left', for whoever reads it later.")
        if max(len(self.reason), len(self.by)) > _LONGEST_TEXT:
            raise BadRequest(f"A reason or a name is at most {_LONGEST_TEXT:,} characters.")
        if self.undo and self.until:
            raise BadRequest("--undo takes no --until.")


def what_it_covers(systems: Systems, project: Project, request: Acknowledgement) -> list[Row]:
    """The layer, rfc and gap_id of each row that it would add. Fails if it names something unknown."""
    if request.until and request.until < (today := local_date(systems.settings.now())):
        raise BadRequest(f"--until {request.until} is in the past. Today is {today}.")
    layers: Sequence[Layer] = [request.layer] if request.layer else project.layers
    groups = request.groups
    if groups:
        layers = layers if request.layer else project.invoice_layers
        if not layers:
            raise BadRequest("--rfc needs --layer, where it names a value of that comparison's group_by.")
        groups = typed_rfcs(groups) if layers[0].groups_are else groups
        require_known_groups(systems, layers, groups)
    files = [] if groups else _quarantined_files(systems, layers, request.keys)
    keys = [key for key in request.keys if key.strip() not in {file["clave"] for file in files}]
    if not files or keys:
        require_a_run(systems, layers)
    work = gaps_of(systems, layers).on().given(all_groups=not groups, groups=groups)
    if groups and not request.keys:
        rows = [{"layer": layer.name, "rfc": group, "gap_id": None} for layer in layers for group in groups]
    elif files and not keys:
        has_gaps_too = not request.keys and gaps_of(systems, layers).exist
        rows = files + (
            work.given(all_keys=True, keys=[], folded_keys=[]).rows("tracking/gaps/named.sql") if has_gaps_too else []
        )
    else:
        rows = files + _named_gaps(work, keys)
    if request.undo:
        text = "SELECT layer, rfc, gap_id FROM {tracking/gaps/latest_acknowledgements.sql} WHERE NOT deshecho"
        standing = set(map(_scope, work.select("standing", text)))
        if not (rows := [row for row in rows if _scope(row) in standing]):
            raise BadRequest("That has no acknowledgement of its own. `consistencia status` shows those in force.")
    _require_one_layer(rows, request.keys)
    return rows


def acknowledge(systems: Systems, project: Project, request: Acknowledgement) -> list[Row]:
    """Returns what it covers."""
    with ledger_lock(systems), scratch_work(systems) as work:
        rows = what_it_covers(systems, project, request)
        adopt(systems, LEDGERS)
        [last] = work.select("requests", f"SELECT COALESCE(MAX(secuencia), 0) AS n FROM {{{ACKNOWLEDGEMENTS.name}}}")
        stamp = {
            "secuencia": last["n"] + 1,
            "aceptado_en": systems.settings.now(),
            "aceptado_por": request.by,
            "aceptado_hasta": request.until
            and datetime.combine(request.until + timedelta(days=1), time(), MEXICO_CITY),
            "motivo": request.reason.strip() or None,
            "deshecho": request.undo,
        }
        work.load_rows(replace(ACKNOWLEDGEMENTS, name="asked"), [{**row, **stamp} for row in rows])
        systems.warehouse.append(str(uuid.uuid4()), [insert(work, "asked", ACKNOWLEDGEMENTS)])
    return rows


def _quarantined_files(systems: Systems, layers: Sequence[Layer], typed: Sequence[str]) -> list[Row]:
    """Those with the typed ids, or all if none was typed, in the form that gaps have."""
    ids, unused = {key.strip() for key in typed}, dict.fromkeys(("rfc", "uuid", "id"))
    return [
        {"layer": layer.name, "gap_id": f"{GAP_ID_PREFIX}{layer.name}:{file['id']}", "clave": file["id"], **unused}
        for layer in layers
        for file in layer.in_quarantine(systems, acknowledged_too=True)
        if not ids or file["id"] in ids
    ]


def _named_gaps(work: WorkArea, typed: Sequence[str]) -> list[Row]:
    as_written = {key: _as_written(key) for key in typed}
    folded = {key: invoice_spellings(key) for key in typed}
    keys, folded_keys = (sorted(set().union(*spellings.values())) for spellings in (as_written, folded))
    rows = work.given(all_keys=not typed, keys=keys, folded_keys=folded_keys).rows("tracking/gaps/named.sql")
    claves, invoices = {row["clave"] for row in rows}, {row[name] for row in rows for name in ("uuid", "id")}
    for key in typed:
        if not (as_written[key] & claves or folded[key] & invoices):
            nearest = work.given(key=key.strip().lower()[:200]).rows("tracking/gaps/nearest_key.sql")
            hint = foreign(f" The nearest is {nearest[0]['name']}.", "") if nearest else " No gap is open there."
            raise BadRequest(f"No open gap has {foreign(f'the key {key}', 'one of the keys')}.{hint}")
    if not rows:
        raise BadRequest("No gap is open there.")
    return rows


def _require_one_layer(rows: Sequence[Row], typed: Sequence[str]) -> None:
    """The same text may name unrelated rows in two layers, and one invoice may be lost in two for different reasons."""
    by_clave: dict[str, set[str]] = defaultdict(set)
    by_invoice: dict[str, set[str]] = defaultdict(set)
    for row in rows if typed else ():
        by_clave[row["clave"]].add(row["layer"])
        for name in ("uuid", "id"):
            by_invoice[row[name]].add(row["layer"])
    for key in typed:
        layers = {layer for spelling in _as_written(key) for layer in by_clave[spelling]}
        layers |= {layer for spelling in invoice_spellings(key) for layer in by_invoice[spelling]}
        if len(layers) > 1:
            raise BadRequest(
                f"One key has open gaps in several layers: {', '.join(sorted(layers))}. Say which layer with --layer."
            )


def _as_written(key: str) -> set[str]:
    return {key, key.strip(), _compact(key)}


def _compact(key: str) -> str:
    """A composite key as it is stored."""
    with suppress(ValueError):
        if isinstance(parts := json.loads(key), list):
            return json.dumps(list(map(str, parts)), separators=(",", ":"), ensure_ascii=False)
    return key


def _scope(row: Row) -> tuple[str, str, str | None]:
    return row["layer"], row["rfc"], row["gap_id"]
