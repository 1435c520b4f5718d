"""The job that acknowledges gaps. The launchpad and the command `ack` both launch it."""

import getpass
import json
from typing import Any

import dagster as dg
from pydantic import Field

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.foreign import own_words
from consistencia_assets.core.options import parse_option
from consistencia_assets.core.text import escape_controls
from consistencia_assets.core.times import parse_date
from consistencia_assets.defs.display.acknowledged import why_not_shown
from consistencia_assets.defs.jobs.unquoted_numbers import require_unambiguous_numbers
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.project.acknowledge import Acknowledgement, acknowledge
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.layers.acknowledged import describe_covered

_NEEDS_QUOTES = "One with a leading 0 or +, or with a colon, needs quotes, as in ['010']."


class AckConfig(dg.Config):
    reason: str = Field(default="", description="Why. It is needed, except with `undo`.")
    # The launchpad's YAML makes a number of 2001, and Dagster has no type for a text or a number. Without None, it
    # would crash on an empty entry.
    record_keys: list[Any | None] = Field(
        default=[], description=f"The keys of gaps, or the ids of quarantined files. {_NEEDS_QUOTES}"
    )
    groups: list[Any | None] = Field(
        default=[], description=f"Without keys, every gap of these groups, later ones too. {_NEEDS_QUOTES}"
    )
    layer: str = Field(default="", description="Only this layer or comparison. Alone, all its gaps that are open now.")
    until: str = Field(default="", description="Its last day, as 2026-12-31. Empty: for ever.")
    by: str = Field(default="", description="Who. The default is the user that launched the run.")
    undo: bool = Field(default=False, description="Take it back.")

    def request(self, project: Project, user: str | None = None) -> Acknowledgement:
        """Parses the fields. `user` is who launched the run in the UI, if Dagster knows that."""
        layer = parse_option("--layer", project.named, self.layer)
        until = parse_option("--until", parse_date, self.until)
        by = self.by.strip() or user or getpass.getuser()
        keys, groups = list(map(_as_typed, self.record_keys)), list(map(_as_typed, self.groups))
        return Acknowledgement(keys, groups, layer, self.reason, by, until, self.undo)


def _as_typed(value: object) -> str:
    """A key or a group from the launchpad's YAML, as the command would get it. A list is a key of several columns."""
    if isinstance(value, list):
        return json.dumps(list(map(_as_typed, value)), ensure_ascii=False)
    # What was typed for any other value is lost: YAML reads both 1.5 and 1.50 as one number, and `no` as false.
    if type(value) not in (str, int):
        raise BadRequest("Put quotes around a key or a group that is not text or a whole number, as in ['1.50'].")
    return str(value)


# Saved run configs may still have `rfcs`, the name that `groups` had before 0.3.0.
_CONFIG_SCHEMA = dg.Shape(AckConfig.to_fields_dict(), field_aliases={"groups": "rfcs"})  # type: ignore[no-untyped-call]


@dg.op(config_schema=_CONFIG_SCHEMA)
@guarded
def ack_gaps(context: dg.OpExecutionContext, consistencia: dg.ResourceParam[Session]) -> None:
    """Records an acknowledgement or takes one back, and then refreshes the views and the checks."""
    with consistencia.step(context):
        # A command passes keys and groups outside the run's config, so that Dagster does not store them.
        config = AckConfig(**{**context.op_config, **consistencia.setup.unstored_config})
        request = config.request(consistencia.project, context.run.tags.get("user"))
        layers = [request.layer] if request.layer else consistencia.project.layers
        require_unambiguous_numbers(consistencia.systems, layers, config.record_keys, config.groups)
        rows = acknowledge(consistencia.systems, consistencia.project, request)
        consistencia.refresh_views()
        consistencia.note_a_change(row["layer"] for row in rows)
    covered = describe_covered(consistencia.project.layers, rows)
    consistencia.report_outcome(covered)
    reason = f"Reason: {request.reason.strip()}" if request.reason.strip() else ""
    sentences = [own_words(request.describe(covered)), why_not_shown([covered]), reason]
    result = escape_controls(" ".join(filter(None, sentences)))
    consistencia.closing_log.info(result)
    context.add_output_metadata({"result": result, "rows": len(rows)})


@dg.graph(name="consistencia_ack_steps")
def ack() -> None:
    ack_gaps()


def description(project: Project) -> str:
    """What the UI says of the job. It explains only the kinds of group that the project has."""
    sentences = [
        "For gaps that cannot be repaired: they stay counted, and raise no alarm.",
        "Give `record_keys` or `groups`, and a `reason`.",
    ]
    if project.invoice_layers:
        sentences.append("An invoice's key is its uuid or id. For a client who has left, put its RFC in `groups`.")
    if project.comparisons:
        sentences.append("A comparison's groups are the values of its `group_by`, and need its name in `layer`.")
    return " ".join(sentences)
