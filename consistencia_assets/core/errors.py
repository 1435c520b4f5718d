"""Why there is no result. Every message names its cause and is fit to show as it is."""

from typing import Literal

System = Literal["warehouse", "elk", "syntage", "pubsub", "postgresql", "cassandra", "mail", "file"]
# The remedy where a system has failed. The command tries each kind of request that a run makes.
DOCTOR = "consistencia doctor"


class ConsistenciaError(Exception):
    """The product could not tell, or would not act.

    The `remedy` is what an alert tells someone to do before running it again, where `remedy_for` would say otherwise.
    """

    def __init__(self, message: str, *, remedy: str | None = None) -> None:
        super().__init__(message)
        self.remedy = remedy


class Refused(ConsistenciaError):
    """A setting or a request that cannot be honoured. Trying again changes nothing."""


class BadRequest(Refused):
    """A mistake in what a person asked for. It says nothing of the systems, so it is no failed run."""


class InvalidFindings(ConsistenciaError):
    """Findings that contradict themselves, and so are never published."""


class SystemFault(ConsistenciaError):
    """An outside system failed, or gave an answer that may be incomplete.

    A `transient` fault (a time-out, a lost shard) may be gone on another try; a lasting one
    (a wrong password, a missing table) needs a person.
    """

    def __init__(self, system: System, message: str, *, transient: bool = False, remedy: str | None = None) -> None:
        super().__init__(message, remedy=remedy)
        self.system = system
        self.transient = transient


def is_transient(error: BaseException) -> bool:
    return isinstance(error, SystemFault) and error.transient


def remedy_for(error: BaseException) -> str | None:
    """What someone on call does before running it again. None if the run was only interrupted."""
    if isinstance(error, ConsistenciaError) and error.remedy:
        return error.remedy
    if isinstance(error, SystemFault | OSError):
        return DOCTOR
    if isinstance(error, ConsistenciaError) and not isinstance(error, InvalidFindings):
        return "correct what the error names"
    return "report this as a fault of consistencia" if isinstance(error, Exception) else None


def describe(error: BaseException) -> str:
    """In one line. A library's own error may quote a secret, so redact it."""
    known = isinstance(error, ConsistenciaError | OSError)
    return " ".join((str(error) if known else f"Unexpected {type(error).__name__}: {error}").split())
