"""Why there is no result. `str(error)` has only our own words, so it may go to an alert or to Dagster."""

from consistencia_assets.core.foreign import foreign, in_full, kind_of, own_words

# The name of an outside system, as the records of runs store it: "warehouse", "syntage", "pubsub" or a `Side.system`.
System = str
# The remedy where a system has failed. The command tries each kind of request that a run makes.
DOCTOR = "consistencia doctor"
# The remedy where a database has failed on a value.
BAD_VALUE = "correct the value, or the condition or the view that fails on it"


class ConsistenciaError(Exception):
    """The product could not tell, or would not act.

    In the `message`, wrap text from another system or from data in `foreign`. Only `describe` gives that text back.
    The `remedy` is what an alert tells someone to do before running it again, where `remedy_for` would say otherwise.
    """

    def __init__(self, message: str, *, remedy: str | None = None) -> None:
        super().__init__(own_words(message))
        self._message = message
        self.remedy = remedy

    def forget_foreign_text(self) -> None:
        """For a comparison whose values may not be shown even on the terminal."""
        self._message = str(self)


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


class TooFewReplicas(SystemFault):
    """A cluster answers, but too few of the nodes that hold a row do."""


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
    """The error as a message of one line, with its foreign text marked. It can be a part of another message."""
    if isinstance(error, ConsistenciaError):
        message = error._message
    elif isinstance(error, OSError):
        message = foreign(error, kind_of(error))
    else:
        message = f"Unexpected {type(error).__name__}{foreign(f': {error}', '')}"
    return " ".join(message.split())


def full_text(error: BaseException) -> str:
    """For the terminal and the ledgers. Another system may have repeated a secret, so redact it."""
    return in_full(describe(error))
