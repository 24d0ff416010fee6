"""Working ahead of the caller.

Each task has a thread that ends with it. So no thread waits for work, and none outlives a caller that has
gone away, however it left.
"""

import functools
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class _Task(threading.Thread, Generic[_Result]):
    def __init__(self, work: Callable[[], _Result], turns: threading.Semaphore) -> None:
        super().__init__(name="augbridge-prefetch", daemon=False)
        self.wanted = True
        self._work, self._turns = work, turns
        self._error: BaseException | None = None
        self._done = threading.Event()
        with _starting:
            _tasks.add(self)
            self.start()

    def run(self) -> None:
        with self._turns:
            try:
                if self.wanted:
                    self._result = self._work()
            except BaseException as error:
                self._error = error
        self._done.set()

    def result(self) -> _Result:
        # Ctrl-C inside `join` marks a running thread as ended, so the long wait is on an event.
        self._done.wait()
        self.join()
        if self._error:
            raise self._error
        return self._result


def map_ahead(
    function: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
) -> Iterator[_Result]:
    """`map`, with up to `threads` calls running at once. An error is raised where its result was due."""
    turns = threading.Semaphore(threads)
    pending: deque[_Task[_Result]] = deque()
    try:
        for item in items:
            pending.append(_Task(functools.partial(function, item), turns))
            # One task more than may run keeps every thread busy while the oldest is awaited.
            if len(pending) > threads:
                yield _take_oldest(pending)
        while pending:
            yield _take_oldest(pending)
    finally:
        for task in pending:
            task.wanted = False
        _wait_for(pending)


def _take_oldest(pending: deque[_Task[_Result]]) -> _Result:
    result = pending[0].result()
    pending.popleft()
    return result


def _wait_for(tasks: Iterable[threading.Thread]) -> None:
    # The garbage collector can close an iterator on a task's own thread, which must not wait for its kin.
    if not isinstance(threading.current_thread(), _Task):
        for task in tasks:
            if task.is_alive():
                task.join()


def _before_fork() -> None:
    """Let running tasks finish, so that the child inherits their results and none of their locks."""
    _starting.acquire()
    _wait_for(list(_tasks))


_tasks: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
_starting = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_starting.release, after_in_child=_starting.release
    )
