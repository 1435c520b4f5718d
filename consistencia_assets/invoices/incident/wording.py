"""Puts the sentences, labels, times and numbers of an incident's written report in one language and time zone."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any, Literal
from zoneinfo import ZoneInfo

import yaml

from consistencia_assets.core.text import escape_controls
from consistencia_assets.core.times import zone_label

Language = Literal["en", "es"]


@dataclass(frozen=True)
class Wording:
    """The language and the time zone of one report. Its texts and labels are in wording.yaml."""

    language: Language
    timezone: str

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)

    def say(self, key: str, **values: object) -> str:
        """The text that has this key, with the values in its blanks. The value `count` chooses singular or plural."""
        text: str | list[str] = _texts()["texts"][key][self.language]
        if isinstance(text, list):
            text = text[0] if values["count"] == 1 else text[1]
        return text.format_map({name: self._in_a_sentence(value) for name, value in values.items()})

    def label(self, english: str) -> str:
        """Translates a heading or one of our own values, such as a gap's state. Data is never translated."""
        return english if self.language == "en" else str(_texts()["labels"][english])

    def listed(self, parts: Sequence[str]) -> str:
        """Joins one or more parts as in "a, b and c"."""
        if len(parts) == 1:
            return parts[0]
        # Spanish has "e" in place of "y" before the sound of "i", as in "source e ingestion".
        return self.say("and before i" if parts[-1].startswith("i") else "and", a=", ".join(parts[:-1]), b=parts[-1])

    def cell(self, value: object) -> str:
        """A value of a table, as text."""
        match value:
            case None:
                return ""
            case int() | Decimal():
                return f"{value:,}"
            case datetime():
                return f"{value.astimezone(self.zone):%Y-%m-%d %H:%M}"
        return escape_controls(str(value))

    def hours(self, span: timedelta) -> str:
        """A duration, such as "26.5 h"."""
        return f"{span / timedelta(hours=1):,.1f} h"

    def short_time(self, moment: datetime) -> str:
        """A time for the axis of a chart: its weekday, day, month and time of day."""
        local = moment.astimezone(self.zone)
        return f"{self.say('weekdays').split()[local.weekday()]} {local.day} {self._month(local)[:3]} {local:%H:%M}"

    @property
    def zone_name(self) -> str:
        """The name of the zone's city, translated if wording.yaml has it."""
        name = zone_label(self.timezone)
        return self.label(name) if name in _texts()["labels"] else name

    def _in_a_sentence(self, value: object) -> str:
        """A value as text. A time has its month in words, and its time of day unless that is midnight."""
        if not isinstance(value, datetime):
            return self.cell(value)
        local = value.astimezone(self.zone)
        day = self.say("date", day=local.day, month=self._month(local), year=str(local.year))
        return day if local.time() == time() else f"{day} ({local:%H:%M})"

    def _month(self, local: datetime) -> str:
        return self.say("months").split()[local.month - 1]


@cache
def _texts() -> Any:
    """The content of wording.yaml: `texts` by key and language, and the Spanish `labels` by their English."""
    return yaml.safe_load(files(__package__).joinpath("wording.yaml").read_text(encoding="utf-8"))
