"""The options of `reprocess`, which the command and the job share."""

from collections.abc import Sequence

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.options import parse_option
from consistencia_assets.core.times import parse_time
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.invoices.repair.plan import Choice
from consistencia_assets.project.project import Project


def choice_of(
    project: Project,
    *,
    layer: str,
    rfcs: Sequence[str],
    ids: Sequence[str],
    limit: int | None,
    tag: str | None,
    load_dts_desde: str,
    anomalies: bool,
    canary_wait: float,
    automatic: bool = False,
) -> Choice:
    require_sane_wait(canary_wait)
    return Choice(
        parse_option("--layer", project.named, layer),
        parse_option("--rfc", typed_rfcs, rfcs) or (),
        limit,
        tag and tag.strip(),
        parse_option("--load-dts-desde", parse_time, load_dts_desde),
        anomalies,
        automatic,
        tuple(ids),
        project.layers,
    )


def require_sane_wait(canary_wait: float) -> None:
    if not 0 <= canary_wait <= 3600:
        raise BadRequest("--canary-wait is from 0 to 3600 seconds, such as 600.")
