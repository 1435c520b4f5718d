"""The errors that say why there is no result, and how to put any error into words.

An error has two texts. `str(error)` has only our own words, so it may go to an alert or to Dagster. `full_text(error)`
also has what another system said, which may quote data. foreign.py tells how the two are kept apart.
"""

from consistencia_assets.core.foreign import foreign, in_full, kind_of, own_words

# The name of an outside system, as the records of runs store it: "warehouse", "syntage", "pubsub" or a `Side.system`.
System = str
# The remedy when a system has failed. This command tries each kind of request that a run makes.
DOCTOR = "consistencia doctor"
# The remedy when a database has failed on a value.
BAD_VALUE = "correct the value, or the condition or the view that fails on it"
# The remedy when the mistake is in our own code.
_REPORT_IT = "report this as a fault of consistencia"


class ConsistenciaError(Exception):
    """The base of our errors: consistencia could not reach a result, or would not act.

    In the `message`, wrap text from another system or from data in `foreign`. Only `describe` and `full_text` give that
    text back. The `remedy` is what an alert tells someone to do before the next run. Without one, `remedy_for` chooses
    by the error's class.
    """

    def __init__(self, message: str, *, remedy: str | None = None) -> None:
        super().__init__(own_words(message))
        self._message = message
        self.remedy = remedy

    def forget_foreign_text(self) -> None:
        """Keeps only our own words, for a comparison whose values may not be shown even on the terminal."""
        self._message = str(self)


class Refused(ConsistenciaError):
    """A setting or a request that cannot be honoured. Trying again changes nothing."""


class BadRequest(Refused):
    """A mistake in what a person asked for. It says nothing about the systems, so it does not count as a failed run."""


class InvalidFindings(ConsistenciaError):
    """Findings that contradict themselves, and so are never published."""

    def __init__(self, message: str) -> None:
        super().__init__(message, remedy=_REPORT_IT)


class SystemFault(ConsistenciaError):
    """An outside system failed, or gave an answer that may be incomplete.

    A `transient` failure, such as a time-out or a lost shard, may be gone at the next try. Any other, such as a
    wrong password or a missing table, needs a person.
    """

    def __init__(self, system: System, message: str, *, transient: bool = False, remedy: str | None = None) -> None:
        super().__init__(message, remedy=remedy)
        self.system = system
        self.transient = transient
        # The connection that failed, such as SHOP_URL. The side that was being read fills it in, if it has one.
        self.connection: str | None = None


class MessageRefused(SystemFault):
    """A pipeline has refused one repair message for what it says, and may well take the others."""


class TooFewReplicas(SystemFault):
    """A cluster answered, but too few of the nodes that hold a row did."""


def is_transient(error: BaseException) -> bool:
    return isinstance(error, SystemFault) and error.transient


def remedy_for(error: BaseException) -> str | None:
    """What someone on call should do before the next run, or None if the run was only interrupted."""
    if isinstance(error, ConsistenciaError) and error.remedy:
        return error.remedy
    if isinstance(error, SystemFault | OSError):
        return DOCTOR
    if isinstance(error, ConsistenciaError):
        return "correct what the error names"
    return _REPORT_IT if isinstance(error, Exception) else None


def describe(error: BaseException) -> str:
    """The error as a message of one line, with its foreign text still marked, for use inside another message."""
    if isinstance(error, ConsistenciaError):
        message = error._message
    elif isinstance(error, OSError):
        message = foreign(error, kind_of(error))
    else:
        message = f"Unexpected {type(error).__name__}{foreign(f': {error}', '')}"
    return " ".join(message.split())


def full_text(error: BaseException) -> str:
    """The error's message with its foreign text, for the terminal and the ledgers.

    Another system may have repeated a secret, so pass the result through `Settings.redact`.
    """
    return in_full(describe(error))
