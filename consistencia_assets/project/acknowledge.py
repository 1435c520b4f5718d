"""Records that a gap, or all of a client's gaps, is known and accepted. It is still counted, but raises no alarm.

The ledgers have Spanish column names. `clave` is a gap's key, and `rfc` is its group, which for invoices is the client.
An acknowledgement also has `secuencia` (the request's serial number), `aceptado_en` (when it was made), `aceptado_por`
(by whom), `aceptado_hasta` (until when), `motivo` (why) and `deshecho` (whether it undoes the one before it).
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

from consistencia_assets.core.errors import BadRequest, describe
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.text import join_with_and
from consistencia_assets.core.times import end_of_day, local_date
from consistencia_assets.invoices.keys import typed_key_variants
from consistencia_assets.project.groups import typed_groups
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.acknowledgements import FILE_PREFIX, latest_acknowledgements
from consistencia_assets.tracking.gaps.selecting import gaps_with_keys, nearest_key
from consistencia_assets.tracking.layers.acknowledged import Covered
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.tracking.layers.layer import Layer, gaps_of, require_a_run
from consistencia_assets.tracking.layers.quarantined_files import describe_quarantines, files_in_quarantine
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, LEDGERS, ledger_lock
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Relation, sql
from consistencia_assets.warehouse.work import WorkArea, temporary_work

_LONGEST_TEXT = 1000
# What one acknowledgement applies to: a layer, a group, and a gap's id, which is None for all the group's gaps.
_Scope = tuple[str, str, str | None]


@dataclass(frozen=True)
class Acknowledgement:
    """A person's request to acknowledge something or, with `undo`, to take that back."""

    # The keys of gaps, or the ids of quarantined files, as they were typed.
    keys: Sequence[str]
    # With keys, the groups only narrow the search for those keys. Without keys, the request covers every gap of each
    # group, later ones too.
    groups: Sequence[str]
    # None means every layer. With no key and no group, the request covers the layer's open gaps.
    layer: Layer | None
    reason: str
    by: str
    # The last day on which it is in force. None means that it does not expire.
    until: date | None = None
    undo: bool = False

    def __post_init__(self) -> None:
        if not (self.keys or self.groups or self.layer):
            raise BadRequest("Name a gap by its KEY, a group with --group, or a layer's open gaps with --layer.")
        if not all(key.strip() for key in self.keys):
            raise BadRequest("A key was given, but it is blank.")
        if not (self.reason.strip() or self.undo):
            raise BadRequest("Give a --reason, such as 'no longer in use', for whoever reads it later.")
        if max(len(self.reason), len(self.by)) > _LONGEST_TEXT:
            raise BadRequest(f"A reason or a name is at most {_LONGEST_TEXT:,} characters.")
        if self.undo and self.until:
            raise BadRequest("--undo takes no --until.")

    def describe(self, covered: Covered) -> str:
        """A sentence on what the request did. It has foreign text if some of the keys or groups are the user's data."""
        if self.undo:
            return f"{self.by} took back the acknowledgement of {covered}."
        until = f"through {self.until}" if self.until else "until it is undone"
        return f"{self.by} acknowledged {covered}, {until}."


def what_it_covers(systems: Systems, project: Project, request: Acknowledgement) -> list[Row]:
    """A row with the layer, rfc and gap_id of each thing that the request covers. It writes nothing.

    It raises if the request names something unknown or ambiguous.
    """
    if request.until and request.until < (today := local_date(systems.settings.now(), project.timezone)):
        raise BadRequest(f"--until {request.until} is in the past. Today is {today}.")
    layers: Sequence[Layer] = [request.layer] if request.layer else project.layers
    groups = request.groups
    if groups:
        layers = layers if request.layer else project.invoice_layers
        if not layers:
            raise BadRequest("--group needs --layer, the comparison whose `group_by` has that value.")
        groups = typed_groups(layers, groups)
        require_known_groups(systems, layers, groups)
    try:
        rows = _named(systems, layers, groups, request)
        if request.undo:
            rows = _acknowledged_among(systems, layers, rows)
    except BadRequest as error:
        raise BadRequest(" ".join([describe(error), *_hints(systems, layers, request)])) from error
    _require_one_layer(rows, request.keys)
    return rows


def acknowledge(systems: Systems, project: Project, request: Acknowledgement) -> list[Row]:
    """Appends the request to the ledger of acknowledgements, and returns the rows of `what_it_covers`."""
    dataset = systems.report_dataset
    with ledger_lock(systems), temporary_work(systems.warehouse) as work:
        rows = what_it_covers(systems, project, request)
        dataset.adopt(LEDGERS)
        last_request = sql(
            "SELECT COALESCE(MAX(secuencia), 0) AS n FROM {{ ledger }}", ledger=dataset.table(ACKNOWLEDGEMENTS)
        )
        [last] = work.rows(last_request.named("requests"))
        shared = {
            "secuencia": last["n"] + 1,
            "aceptado_en": systems.settings.now(),
            "aceptado_por": request.by,
            "aceptado_hasta": end_of_day(request.until, project.timezone) if request.until else None,
            "motivo": request.reason.strip() or None,
            "deshecho": request.undo,
        }
        new_rows = work.load_rows(replace(ACKNOWLEDGEMENTS, name="asked"), [{**row, **shared} for row in rows])
        systems.warehouse.append(str(uuid.uuid4()), [dataset.insert(ACKNOWLEDGEMENTS, new_rows)])
    return rows


def _named(systems: Systems, layers: Sequence[Layer], groups: Sequence[str], request: Acknowledgement) -> list[Row]:
    """A row for each group, open gap and quarantined file that the request names. `groups` are in their stored form."""
    files = [] if groups else _quarantined_files(systems, layers, request.keys)
    # The keys that name no quarantined file must name gaps.
    keys = [key for key in request.keys if key.strip() not in {file["clave"] for file in files}]
    # A request for quarantined files alone needs no published run, since a load is enough to quarantine a file.
    if not files or keys:
        require_a_run(systems, layers)
    # `gaps.own_states` has a row for each open gap of these layers.
    work, gaps = WorkArea(systems.warehouse), gaps_of(systems, layers)
    if groups and not request.keys:
        rows = [{"layer": layer.name, "rfc": group, "gap_id": None} for layer in layers for group in groups]
    elif keys or not files:
        rows = files + _named_gaps(work, gaps.own_states(groups), keys)
    elif not request.keys and gaps.exist:
        # A whole layer was named. It has files to acknowledge, so it is no error if it has no open gap.
        rows = files + work.rows(gaps_with_keys(gaps.own_states()))
    else:
        rows = files
    return rows


def _acknowledged_among(systems: Systems, layers: Sequence[Layer], rows: Sequence[Row]) -> list[Row]:
    """The rows that have an acknowledgement to take back. It raises if there are none."""
    in_force = _scopes_not_undone(WorkArea(systems.warehouse), gaps_of(systems, layers).ledgers.acknowledgements)
    if not (acknowledged := [row for row in rows if _scope_of(row) in in_force]):
        raise BadRequest(
            "That has no acknowledgement of its own. The asset `health` and `consistencia status` list those in force."
        )
    return acknowledged


def _hints(systems: Systems, layers: Sequence[Layer], request: Acknowledgement) -> Iterator[str]:
    """Yields sentences on what may have been meant by a request that names nothing to act on."""
    if request.groups:
        return
    if request.keys:
        by_feed = files_in_quarantine(systems, layers, acknowledged_too=request.undo)
        ids = {file["id"] for files in by_feed.values() for file in files}
        if ids and not ids.issuperset(key.strip() for key in request.keys):
            yield "If a quarantined file was meant, check its id."
            yield from describe_quarantines(by_feed)
    if request.undo and (gaps := gaps_of(systems, layers)).exist:
        in_force = _scopes_not_undone(WorkArea(systems.warehouse), gaps.ledgers.acknowledgements)
        with_groups = {layer for layer, _group, gap_id in in_force if gap_id is None}
        if names := [layer.name for layer in layers if layer.name in with_groups]:
            yield f"A whole group is acknowledged in {join_with_and(names)}. To undo that, name the group with --group."


def _quarantined_files(systems: Systems, layers: Sequence[Layer], typed: Sequence[str]) -> list[Row]:
    """The quarantined files with the typed ids, or all of them if none was typed, as rows with the columns of a gap."""
    ids, unused = {key.strip() for key in typed}, dict.fromkeys(("rfc", "uuid", "id"))
    return [
        {"layer": layer.name, "gap_id": f"{FILE_PREFIX}{layer.name}:{file['id']}", "clave": file["id"], **unused}
        for layer in layers
        for file in layer.in_quarantine(systems, acknowledged_too=True)
        if not ids or file["id"] in ids
    ]


def _named_gaps(work: WorkArea, open_gaps: Relation, typed: Sequence[str]) -> list[Row]:
    """The open gaps that have the typed keys, or all of them if no key was typed.

    It raises if no gap is open, or if some key matches no gap. In that case the error suggests the most similar key.
    """
    # A typed key is sought in two ways: as written, in `clave`, and normalised ("folded"), as an invoice's uuid or id.
    as_written = {key: _stored_forms(key) for key in typed}
    folded = {key: typed_key_variants(key) for key in typed}
    keys, folded_keys = (sorted(set().union(*forms.values())) for forms in (as_written, folded))
    rows = work.rows(gaps_with_keys(open_gaps, keys if typed else None, folded_keys))
    found_keys, found_invoices = {row["clave"] for row in rows}, {row[name] for row in rows for name in ("uuid", "id")}
    for key in typed:
        if not (as_written[key] & found_keys or folded[key] & found_invoices):
            nearest = work.rows(nearest_key(open_gaps, key.strip().lower()[:200]))
            hint = foreign(f" The nearest is {nearest[0]['name']}.", "") if nearest else " No gap is open there."
            raise BadRequest(f"No open gap has {foreign(f'the key {key}', 'one of the keys')}.{hint}")
    if not rows:
        raise BadRequest("No gap is open there.")
    return rows


def _scopes_not_undone(work: WorkArea, acknowledgements: Relation) -> set[_Scope]:
    """Everything that has an acknowledgement of its own which has not been undone."""
    latest = latest_acknowledgements(acknowledgements)
    query = sql("SELECT layer, rfc, gap_id FROM {{ latest }} WHERE NOT deshecho", latest=latest)
    return set(map(_scope_of, work.rows(query.named("standing"))))


def _require_one_layer(rows: Sequence[Row], typed: Sequence[str]) -> None:
    """Raises if a typed key matches gaps in several layers.

    The same text may name unrelated rows in two layers, and one invoice may be lost in two for different reasons.
    """
    by_key: dict[str, set[str]] = defaultdict(set)
    by_invoice: dict[str, set[str]] = defaultdict(set)
    for row in rows if typed else ():
        by_key[row["clave"]].add(row["layer"])
        for name in ("uuid", "id"):
            by_invoice[row[name]].add(row["layer"])
    for key in typed:
        layers = {layer for form in _stored_forms(key) for layer in by_key[form]}
        layers |= {layer for form in typed_key_variants(key) for layer in by_invoice[form]}
        if len(layers) > 1:
            raise BadRequest(
                f"One key has open gaps in several layers: {', '.join(sorted(layers))}. Say which layer with --layer."
            )


def _stored_forms(key: str) -> set[str]:
    """The forms in which a comparison may have stored the typed key."""
    return {key, key.strip(), _as_compact_json(key)}


def _as_compact_json(key: str) -> str:
    """A composite key, which is typed as a JSON list, in the form in which it is stored.

    Any other key is returned as it is.
    """
    with suppress(ValueError):
        if isinstance(parts := json.loads(key), list):
            return json.dumps(list(map(str, parts)), separators=(",", ":"), ensure_ascii=False)
    return key


def _scope_of(row: Row) -> _Scope:
    return row["layer"], row["rfc"], row["gap_id"]
