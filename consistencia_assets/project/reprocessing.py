"""Turns the options of `reprocess`, which the command and the Dagster job share, into a `Choice`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.options import parse_option
from consistencia_assets.core.times import parse_time
from consistencia_assets.invoices.ingestion.layer import INGESTION
from consistencia_assets.invoices.repair.selections import GapsAndAnomalies, NamedInvoices
from consistencia_assets.project.groups import typed_groups
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.repair.choice import Choice

_LONGEST_CANARY_WAIT_SECONDS = 3600


def choice_of(
    project: Project,
    *,
    layer: str,
    limit: int | None,
    tag: str | None,
    canary_wait: float,
    groups: Sequence[str] = (),
    rfcs: Sequence[str] = (),
    ids: Sequence[str] = (),
    load_dts_desde: str = "",
    anomalies: bool = False,
    automatic: bool = False,
) -> Choice:
    """Checks the options as they were typed, and returns what they choose. An empty option was not given.

    `load_dts_desde` ("since") leaves out what reached the log before that time. `tag` names this sending of messages.
    `anomalies` adds the documents that are out of date or in the wrong index. `automatic` keeps to the limits of a
    repair that nobody watches. `canary_wait` is only checked here.
    """
    require_valid_canary_wait(canary_wait)
    chosen = parse_option("--layer", project.named, layer)
    layers = [chosen] if chosen else project.repairable
    of_invoices = [one for one in project.invoice_layers if one in layers]
    if (ids or load_dts_desde) and not of_invoices:
        raise BadRequest("--id and --load-dts-desde are for invoices. Choose among a comparison's gaps with --group.")
    choice = Choice(
        layer=chosen,
        groups=parse_option("--rfc" if rfcs else "--group", partial(typed_groups, layers), [*rfcs, *groups]) or (),
        written_since=parse_option("--load-dts-desde", partial(parse_time, timezone=project.timezone), load_dts_desde),
        limit=limit,
        tag=tag.strip() if tag else tag,
        automatic=automatic,
    )
    if anomalies and not any(layer.name == INGESTION.name for layer in layers):
        raise BadRequest("--anomalies is for the documents of the ingestion layer.")
    if ids and (anomalies or automatic):
        raise BadRequest("--id names all that is sent, so it goes with neither --anomalies nor `automatic`.")
    if ids:
        # Each message is recorded under a layer, which is normally that of its gap. For a named invoice that has no
        # open gap, it is --layer, or else the last invoice layer that has a repair.
        return replace(choice, selection=NamedInvoices(tuple(ids), layer=of_invoices[-1]))
    if anomalies:
        return replace(choice, selection=GapsAndAnomalies(INGESTION))
    return choice


def require_valid_canary_wait(seconds: float) -> None:
    if not 0 <= seconds <= _LONGEST_CANARY_WAIT_SECONDS:
        raise BadRequest(f"--canary-wait is from 0 to {_LONGEST_CANARY_WAIT_SECONDS} seconds, such as 600.")
