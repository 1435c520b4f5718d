"""The job that acknowledges gaps. The launchpad and the command `ack` both launch it."""

import getpass

import dagster as dg
from pydantic import Field

from consistencia_assets.core.options import parse_option
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import parse_date
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.project.acknowledge import Acknowledgement, acknowledge
from consistencia_assets.project.project import Project


class AckConfig(dg.Config):
    reason: str = Field(default="", description="Why. It is needed, except with `undo`.")
    record_keys: list[str] = Field(default=[], description="The gaps' keys or ids, or quarantined files' ids.")
    groups: list[str] = Field(default=[], description="Without keys, every gap of these groups, later ones too.")
    layer: str = Field(default="", description="Only this layer or comparison. Alone, all its gaps that are open now.")
    until: str = Field(default="", description="Its last day, as 2026-12-31. Empty: for ever.")
    by: str = Field(default="", description="Who. The default is the user that launched the run.")
    undo: bool = Field(default=False, description="Take it back.")

    def request(self, project: Project, user: str | None = None) -> Acknowledgement:
        """Parses the fields. `user` is who launched the run in the UI, if Dagster knows that."""
        layer = parse_option("--layer", project.named, self.layer)
        until = parse_option("--until", parse_date, self.until)
        by = self.by.strip() or user or getpass.getuser()
        return Acknowledgement(self.record_keys, self.groups, layer, self.reason, by, until, self.undo)


# Saved run configs may still have `rfcs`, the name that `groups` had before 0.3.0.
@dg.op(config_schema=dg.Shape(AckConfig.to_fields_dict(), field_aliases={"groups": "rfcs"}))
@guarded
def ack_gaps(context: dg.OpExecutionContext, consistencia: dg.ResourceParam[Session]) -> None:
    """Records an acknowledgement or takes one back, and then refreshes the views and the checks."""
    with consistencia.step(context):
        # A command passes keys and groups outside the run's config, so that Dagster does not store them.
        config = AckConfig(**{**context.op_config, **consistencia.setup.unstored_config})
        request = config.request(consistencia.project, context.run.tags.get("user"))
        rows = acknowledge(consistencia.systems, consistencia.project, request)
        consistencia.refresh_views()
        consistencia.note_a_change(row["layer"] for row in rows)
    consistencia.report_outcome(rows)
    done = "Took back" if config.undo else "Recorded"
    context.log.info(f"{done} {count_of(len(rows), 'acknowledgement')}. The asset `health` shows what is still open.")
    context.add_output_metadata({"rows": len(rows)})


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
