"""The route by which a declared comparison is repaired: a message of the user's own shape, to a topic or a webhook."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from consistencia_assets.core.placeholders import PLACEHOLDER, filled, placeholders_in
from consistencia_assets.systems.api.declaration import Login
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.exact_json import json_text, plain_text
from consistencia_assets.systems.pubsub.topic import TopicName
from consistencia_assets.tracking.layers.declared_comparison import DeclaredComparison
from consistencia_assets.tracking.layers.diagnostic import DoctorWarning
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.route import Publish, Route
from consistencia_assets.tracking.repair.source_values import require_columns, source_values
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Fragment


@dataclass(frozen=True, eq=False)
class DeclaredRoute(Route):
    """Each message is the `template`, with values that are read from the source just before it is sent."""

    layer: DeclaredComparison
    # A JSON object in whose texts `{name}` stands for the value of that column.
    template: Mapping[str, Any]
    # A Pub/Sub topic, or a webhook.
    destination: TopicName | Login

    left_out_reasons: ClassVar[Mapping[str, str]] = {"not_a_loss": "are surplus or duplicated, which no message mends"}

    @property
    def setting_names(self) -> Sequence[str]:
        return self.destination.setting_names if isinstance(self.destination, Login) else ()

    @property
    def may_show_a_message(self) -> bool:
        return self.layer.comparison.show_values

    def why_unsendable(self) -> Fragment:
        return Fragment("IF(gap.tipo IN ('faltante', 'diferente'), NULL, 'not_a_loss')")

    def messages(self, systems: Systems, marked: Sequence[tuple[Candidate, str]]) -> list[Row | None]:
        gap_ids = [str(candidate.gap_id) for candidate, _ in marked]
        rows = source_values(systems, self.layer, columns_in(self.template), gap_ids)
        return [_filled_in(self.template, rows[gap_id]) if gap_id in rows else None for gap_id in gap_ids]

    def connect(self, systems: Systems) -> AbstractContextManager[Publish]:
        if isinstance(self.destination, TopicName):
            return _open_topic(systems, self.destination)
        from consistencia_assets.systems.api.webhook import open_webhook  # It imports httpx, which is slow.

        return open_webhook(systems.settings, self.destination)

    def try_out(self, systems: Systems) -> str:
        require_columns(systems, self.layer, columns_in(self.template))
        if isinstance(self.destination, Login):
            with self.connect(systems):
                return "The source has the message's columns, and the webhook's settings are set. It was not called."
        with closing(systems.open_topic(self.destination)) as topic:
            if caveat := topic.require_subscription():
                raise DoctorWarning(caveat)
        return "The source has the message's columns, and the topic has a subscription."


@contextmanager
def _open_topic(systems: Systems, name: TopicName) -> Iterator[Publish]:
    with closing(systems.open_topic(name)) as topic:
        if caveat := topic.require_subscription():
            systems.announce(caveat)
        yield lambda messages: topic.publish([json_text(message).encode() for message in messages])


def columns_in(template: Any) -> list[str]:
    """The names of the columns that the template, or a part of it, has placeholders for."""
    if isinstance(template, str):
        return placeholders_in(template)
    parts = template.values() if isinstance(template, dict) else template if isinstance(template, list) else ()
    return list(dict.fromkeys(name for part in parts for name in columns_in(part)))


def _filled_in(template: Any, row: Row) -> Any:
    """The template with the row's values. A text that is only a placeholder becomes the value, in its own JSON type."""
    if isinstance(template, dict):
        return {name: _filled_in(part, row) for name, part in template.items()}
    if isinstance(template, list):
        return [_filled_in(part, row) for part in template]
    if not (isinstance(template, str) and placeholders_in(template)):
        return template
    if whole := PLACEHOLDER.fullmatch(template):
        return row[whole[1]]
    return filled(template, lambda name: "" if row[name] is None else plain_text(row[name]))
