"""Times, as Syntage spells them."""

from datetime import UTC, datetime

from pydantic import TypeAdapter, ValidationError

_MOMENT = TypeAdapter(datetime)


def parse_moment(value: object) -> datetime | None:
    """Epoch seconds or an ISO time, which is UTC if it has no zone. None for anything else."""
    try:
        moment = _MOMENT.validate_python(value)
    except ValidationError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
