"""Runs requests on a few threads, where the answer to one request can lead to more, as a page leads to the next."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class StepResult(Generic[T]):
    """What a step returns: its `result`, and in `then` the steps that follow from it."""

    result: T
    then: Iterable["Step[T]"] = ()


Step = Callable[[], StepResult[T]]


def run_on_threads(steps: Iterable[Step[T]], workers: int) -> Generator[T, None, None]:
    """Runs the steps and those that follow from them, `workers` at a time, and yields each result as it comes.

    Follow-up steps go before new ones, and `steps` is read lazily, so few results are in memory at once.
    """
    not_begun = iter(steps)
    follow_ups: deque[Step[T]] = deque()
    running: set[Future[StepResult[T]]] = set()
    finished: list[StepResult[T]] = []
    with ThreadPoolExecutor(workers) as pool:
        while True:
            while len(running) < workers:
                step = follow_ups.popleft() if follow_ups else next(not_begun, None)
                if step is None:
                    break
                running.add(pool.submit(step))
            # Results are yielded only after the next steps have started, so that the threads work while the caller
            # does.
            yield from (done.result for done in finished)
            if not running:
                return
            ended, running = wait(running, return_when=FIRST_COMPLETED)
            finished = [future.result() for future in ended]
            follow_ups.extend(step for done in finished for step in done.then)
