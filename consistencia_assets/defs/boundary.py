"""Lets only our own words cross into Dagster, which stores errors with their whole chain, and a step's output."""

import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError, describe, is_transient
from consistencia_assets.core.foreign import pointing

Function = TypeVar("Function", bound=Callable[..., Any])


def as_failure(error: Exception, cause: str) -> dg.Failure:
    """An unexpected error comes with the lines of code that led to it, and without its message."""
    is_known = isinstance(error, ConsistenciaError | OSError)
    trace = {} if is_known else {"traceback": "".join(traceback.format_tb(error.__traceback__))}
    return dg.Failure(cause, trace, allow_retries=is_transient(error))


@contextmanager
def in_own_words() -> Iterator[None]:
    """Whatever the block raises leaves it with no foreign text, and chained to no other error."""
    try:
        yield
    except (dg.Failure, KeyboardInterrupt, dg.DagsterExecutionInterruptedError) as ours:
        leaving: BaseException = ours
    except Exception as error:
        cause = pointing(describe(error), "The commands consistencia doctor and consistencia tick show whole texts.")
        leaving = as_failure(error, cause)
    else:
        return
    try:
        raise leaving
    finally:
        # Python links it to the error that is being handled, and Dagster stores that link even after `from None`.
        leaving.__context__ = leaving.__cause__ = None


def guarded(function: Function) -> Function:
    """Runs the function `in_own_words`. Every op, asset and sensor has this decorator."""
    if not inspect.isgeneratorfunction(function):
        return in_own_words()(function)

    @wraps(function)
    def generator(*arguments: Any, **named: Any) -> Iterator[Any]:
        with in_own_words():
            yield from function(*arguments, **named)

    return cast(Function, generator)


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
