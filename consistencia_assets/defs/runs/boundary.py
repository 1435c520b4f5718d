"""Keeps foreign text, which may quote data, out of Dagster's storage.

Dagster stores each error with its entire chain of causes, and whatever a step prints. So every op, asset and sensor is
`guarded`. core/foreign.py tells how foreign text is marked.
"""

import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial, wraps
from typing import Any, TypeVar, cast

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError, describe, is_transient
from consistencia_assets.core.foreign import with_pointer

Function = TypeVar("Function", bound=Callable[..., Any])

_FROM_A_COMMAND = "A command that does the same work, such as consistencia tick, shows the whole text."


def as_failure(error: Exception, cause: str) -> dg.Failure:
    """The Dagster failure to raise in place of `error`, with `cause`, which is in our own words, as its text.

    An error that we did not expect also gets its traceback, which has lines of code and no message. Dagster may retry
    only a transient error.
    """
    is_known = isinstance(error, ConsistenciaError | OSError)
    trace = {} if is_known else {"traceback": "".join(traceback.format_tb(error.__traceback__))}
    return dg.Failure(cause, trace, allow_retries=is_transient(error))


@contextmanager
def in_own_words(on_error: Callable[[Exception], None] = lambda error: None) -> Iterator[None]:
    """Makes any error leave the block without foreign text, and chained to no other error.

    `on_error` is called with the original of an error that is replaced.
    """
    try:
        yield
    except (dg.Failure, KeyboardInterrupt, dg.DagsterExecutionInterruptedError) as ours:
        leaving: BaseException = ours
    except Exception as error:
        on_error(error)
        leaving = as_failure(error, with_pointer(describe(error), _FROM_A_COMMAND))
    else:
        return
    try:
        raise leaving
    finally:
        # Python links a raised error to the one that is being handled, and Dagster stores that link even after `raise
        # ... from None`.
        leaving.__context__ = leaving.__cause__ = None


def guarded(function: Function) -> Function:
    """Decorates an op, an asset or a sensor, so that it runs inside `in_own_words`.

    The function must have the parameters `context` and `consistencia`. A command gets the original error, for the
    terminal.
    """

    def guard(context: Any, consistencia: Any, **others: Any) -> AbstractContextManager[None]:
        setup = consistencia.setup
        if setup.is_a_command:
            return in_own_words(partial(setup.on_failure, context.op_def.name))
        return in_own_words()

    @wraps(function)
    def plain(*arguments: Any, **named: Any) -> Any:
        with guard(*arguments, **named):
            return function(*arguments, **named)

    @wraps(function)
    def generator(*arguments: Any, **named: Any) -> Iterator[Any]:
        with guard(*arguments, **named):
            yield from function(*arguments, **named)

    return cast(Function, generator if inspect.isgeneratorfunction(function) else plain)


@contextmanager
def output_discarded() -> Iterator[None]:
    """Discards what the process writes to standard output and standard error, until the block ends.

    Libraries print what servers say, such as PostgreSQL's notices. Some are written in C, so this redirects the file
    descriptors and not only Python's streams.
    """
    originals = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    nowhere = os.open(os.devnull, os.O_WRONLY)
    try:
        _redirect(dict.fromkeys(originals, nowhere))
        yield
    finally:
        _redirect(originals)
        for descriptor in (nowhere, *originals.values()):
            os.close(descriptor)


def _redirect(targets: dict[int, int]) -> None:
    """Points each file descriptor that is a key of `targets` at the file that its value has open."""
    sys.stdout.flush()
    sys.stderr.flush()
    for descriptor, target in targets.items():
        os.dup2(target, descriptor)
