"""Parses the times in an API's replies."""

from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

_MOMENT = TypeAdapter(datetime)


def parse_moment(value: object) -> datetime | None:
    """Parses epoch seconds or an ISO time, which is in UTC if it has no zone. It returns None for anything else."""
    try:
        moment = _MOMENT.validate_python(value)
    except ValidationError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
