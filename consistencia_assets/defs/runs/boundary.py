"""Lets only our own words cross into Dagster, which stores errors with their whole chain, and a step's output."""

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
    """An unexpected error comes with the lines of code that led to it, and without its message."""
    is_known = isinstance(error, ConsistenciaError | OSError)
    trace = {} if is_known else {"traceback": "".join(traceback.format_tb(error.__traceback__))}
    return dg.Failure(cause, trace, allow_retries=is_transient(error))


@contextmanager
def in_own_words(tell: Callable[[Exception], None] = lambda error: None) -> Iterator[None]:
    """An error leaves the block with no foreign text, and chained to no other. `tell` gets the original."""
    try:
        yield
    except (dg.Failure, KeyboardInterrupt, dg.DagsterExecutionInterruptedError) as ours:
        leaving: BaseException = ours
    except Exception as error:
        tell(error)
        leaving = as_failure(error, with_pointer(describe(error), _FROM_A_COMMAND))
    else:
        return
    try:
        raise leaving
    finally:
        # Python links it to the error that is being handled, and Dagster stores that link even after `from None`.
        leaving.__context__ = leaving.__cause__ = None


def guarded(function: Function) -> Function:
    """Runs an op, an asset or a sensor `in_own_words`. Each takes `context` and `consistencia`."""

    def telling(context: Any, consistencia: Any, **others: Any) -> AbstractContextManager[None]:
        setup = consistencia.setup
        if setup.is_a_command:
            return in_own_words(partial(setup.tell_failure, context.op_def.name))
        return in_own_words()

    @wraps(function)
    def plain(*arguments: Any, **named: Any) -> Any:
        with telling(*arguments, **named):
            return function(*arguments, **named)

    @wraps(function)
    def generator(*arguments: Any, **named: Any) -> Iterator[Any]:
        with telling(*arguments, **named):
            yield from function(*arguments, **named)

    return cast(Function, generator if inspect.isgeneratorfunction(function) else plain)


@contextmanager
def output_discarded() -> Iterator[None]:
    """Libraries print what servers say, such as PostgreSQL's notices. Some are in C, so this acts on descriptors."""
    kept = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    nowhere = os.open(os.devnull, os.O_WRONLY)
    try:
        _redirect(dict.fromkeys(kept, nowhere))
        yield
    finally:
        _redirect(kept)
        for descriptor in (nowhere, *kept.values()):
            os.close(descriptor)


def _redirect(targets: dict[int, int]) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    for descriptor, target in targets.items():
        os.dup2(target, descriptor)
