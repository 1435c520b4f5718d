"""The model of a comparison's `repair` in consistencia.yaml, and how its route is built."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, Self

from pydantic import AfterValidator, field_validator, model_validator

from consistencia_assets.project.api import LoginSpec
from consistencia_assets.project.values import Unquoted, checked_connection, checked_duration
from consistencia_assets.systems.exact_json import NumberText
from consistencia_assets.systems.pubsub.topic import TopicName
from consistencia_assets.tracking.layers.declared_comparison import DeclaredComparison
from consistencia_assets.tracking.repair.declared_route import DeclaredRoute, columns_in

# A message that YAML's aliases have blown up past this many values is refused before it is expanded.
_MOST_VALUES = 1000


def _checked_name(name: str | None) -> str | None:
    # `{{` starts a template. A Dagster Component validates its file before it fills those in, and again after.
    if (
        name is None
        or "{{" in name
        or re.fullmatch(r"(projects/[^/\s]+/(topics|subscriptions)/)?[A-Za-z][\w.~+%-]+", name)
    ):
        return name
    raise ValueError("should be a name in Pub/Sub, or a full path such as projects/PROJECT/topics/NAME")


class RepairSpec(LoginSpec):
    """The message that makes a pipeline write a row again, and where it goes: a Pub/Sub topic, or a webhook."""

    topic: Annotated[str | None, AfterValidator(_checked_name)] = None
    """The topic's name in GCP_PROJECT_ID, or its full path."""
    subscription: Annotated[str | None, AfterValidator(_checked_name)] = None
    """The subscription that must read the topic. Without it, any will do."""
    webhook: Annotated[str | None, AfterValidator(checked_connection)] = None
    """The name of a setting that holds the URL to which each message is posted. It is never the URL itself."""
    message: dict[str, Any]
    """A JSON object, in whose texts {name} stands for that column of the source's row, as in {id: "{id}"}."""
    arrival: Annotated[str, AfterValidator(checked_duration)] = "1h"
    """How long a row may take to reach the copy after its message. It is not sent again sooner."""

    @field_validator("message")
    @classmethod
    def _is_json_with_a_column(cls, message: dict[str, Any]) -> Any:
        typed = _as_json(message, iter(range(_MOST_VALUES)))
        if not columns_in(typed):
            raise ValueError('should name the row with a column in quotes, as in {id: "{id}"}')
        return typed

    @model_validator(mode="after")
    def _has_one_destination(self) -> Self:
        if bool(self.topic) == bool(self.webhook):
            raise ValueError("should have exactly one of `topic` and `webhook`")
        if self.webhook and self.subscription:
            raise ValueError("has `subscription`, which is for a topic")
        if self.topic and (declared := self.model_dump(include=set(LoginSpec.model_fields), exclude_defaults=True)):
            raise ValueError(f"has `{min(declared)}`, which is for a webhook")
        return self


def _as_json(value: Any, room: Iterator[int]) -> Any:
    """A part of the message, with `true` and `5` as JSON has them. `room` runs out when there are too many parts."""
    if next(room, None) is None:
        raise ValueError(f"has over the limit of {_MOST_VALUES:,} values")
    if isinstance(value, dict):
        if list(value.values()) == [None]:
            raise ValueError('has a {column} without quotes, which YAML takes for a mapping. Write "{column}"')
        return {str(name): _as_json(part, room) for name, part in value.items()}
    if isinstance(value, list):
        return [_as_json(part, room) for part in value]
    if isinstance(value, Unquoted) and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if isinstance(value, Unquoted) and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", value):
        return NumberText(value)
    # Dagster's own loader makes a date of 2026-07-27.
    return str(value) if isinstance(value, Unquoted | date) else value


def route_of(spec: RepairSpec, layer: DeclaredComparison) -> DeclaredRoute:
    destination = TopicName(spec.topic, spec.subscription) if spec.topic else spec.login(str(spec.webhook))
    return DeclaredRoute(layer, spec.message, destination)
