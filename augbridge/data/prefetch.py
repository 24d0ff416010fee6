"""Working ahead of the caller.

A thread ends as soon as it finds no task. So no thread waits for work, and none outlives a caller that has
gone away, however it left.
"""

import functools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from augbridge.core import forking  # noqa: F401 - see the end of this file.

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Tasks queued beyond one a thread, so that a thread finds its next task waiting and need not end.
_SPARE_TASKS = 2


class _Worker(threading.Thread):
    """A type of its own, so that a thread can tell that it is one."""


class _Crew:
    """Up to `size` threads, started as tasks come."""

    def __init__(self, size: int) -> None:
        self._size, self._busy = size, 0
        self._tasks: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._workers: list[_Worker] = []
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], _Result]) -> Future[_Result]:
        future: Future[_Result] = Future()
        with _starting:
            with self._lock:
                self._tasks.append((future, work))
                if hire := self._busy < self._size:
                    self._busy += 1
            if hire:
                worker = _Worker(target=self._work, name="augbridge-prefetch", daemon=False)
                self._workers = [*filter(_Worker.is_alive, self._workers), worker]
                _workers.add(worker)
                worker.start()
        return future

    def dismiss(self) -> None:
        self._tasks.clear()
        _wait_for(self._workers)

    def _work(self) -> None:
        while task := self._next_task():
            future, work = task
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    def _next_task(self) -> tuple[Future[Any], Callable[[], Any]] | None:
        with self._lock:
            try:
                return self._tasks.popleft()
            except IndexError:
                self._busy -= 1
                return None


def map_ahead(
    function: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
) -> Iterator[_Result]:
    """`map`, with up to `threads` calls running at once. An error is raised where its result was due."""
    crew = _Crew(threads)
    pending: deque[Future[_Result]] = deque()
    try:
        for item in items:
            pending.append(crew.submit(functools.partial(function, item)))
            if len(pending) >= threads + _SPARE_TASKS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        crew.dismiss()


def _wait_for(workers: Iterable[threading.Thread]) -> None:
    # The garbage collector can close an iterator on a worker's own thread, which must not wait for its kin.
    if not isinstance(threading.current_thread(), _Worker):
        for worker in workers:
            if worker.is_alive():
                worker.join()


def _before_fork() -> None:
    """Let the tasks finish, so that the child inherits their results and none of their locks."""
    _starting.acquire()
    _wait_for(list(_workers))


_workers: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_starting = threading.Lock()
# Handlers run last to first before a fork. Ours must precede that of `forking`, which takes the compiler's
# lock: the tasks that we wait for may need it.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_starting.release, after_in_child=_starting.release
    )
