"""Spreading bulk work over the cores, in order and in bounded memory."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from nbmilter.errors import NbmilterError

Item = TypeVar("Item")
Output = TypeVar("Output")

_ITEMS_A_TASK = 128
_BYTES_A_TASK = 4 << 20
_TASKS_AHEAD_A_PROCESS = 3

_work: Callable[[Any], Any]


def ordered_map(
    work: Callable[[Item], Output],
    items: Iterable[Item],
    processes: int,
    size_of: Callable[[Item], int] = lambda item: 0,
) -> Iterator[Output]:
    """Like `map`, which also yields all that comes before an error, and then raises it.

    Helpers are forked, so with `processes` above 1 no other thread may be busy.
    """
    failures: list[Exception] = []
    yield from _map_tasks(work, _tasks(until_failure(items, failures), size_of), processes, size_of)
    if failures:
        raise failures[0]


def until_failure(
    items: Iterable[Item], failures: list[Exception], kind: type[Exception] = Exception
) -> Iterator[Item]:
    """Yield the items until getting one raises, and then add the error to `failures`."""
    try:
        yield from items
    except kind as error:
        failures.append(error)


def _map_tasks(
    work: Callable[[Item], Output],
    tasks: Iterator[list[Item]],
    processes: int,
    size_of: Callable[[Item], int],
) -> Iterator[Output]:
    opening = list(islice(tasks, 3))
    if processes == 1 or len(opening) < 3:
        yield from map(work, chain.from_iterable(chain(opening, tasks)))
        return

    from concurrent.futures import Future, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(processes, get_context("fork"), _become_helper, (work,))
    running: deque[Future[tuple[list[Output], list[Exception]]]] = deque()
    try:
        for task in chain(opening, tasks):
            if size_of(task[-1]) >= _BYTES_A_TASK:
                # Sending so large an item would cost more time and memory than doing it here.
                while running:
                    yield from _outputs(*running.popleft().result())
                yield from map(work, task)
                continue
            running.append(pool.submit(_run, task))
            if len(running) > _TASKS_AHEAD_A_PROCESS * processes:
                yield from _outputs(*running.popleft().result())
        while running:
            yield from _outputs(*running.popleft().result())
    finally:
        pool.shutdown(cancel_futures=True)


def _tasks(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    task: list[Item] = []
    size = 0
    for item in items:
        task.append(item)
        size += size_of(item)
        if len(task) == _ITEMS_A_TASK or size >= _BYTES_A_TASK:
            yield task
            task, size = [], 0
    if task:
        yield task


def _become_helper(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    die_with_parent()


def _run(task: list[Any]) -> tuple[list[Any], list[Exception]]:
    failures: list[Exception] = []
    return list(until_failure(map(_work, task), failures, NbmilterError)), failures


def _outputs(outputs: list[Output], failures: list[Exception]) -> Iterator[Output]:
    yield from outputs
    if failures:
        raise failures[0]


def die_with_parent() -> None:
    """An orphan would keep its parent's locks for ever."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
