"""Threads that help with a batch. They start on demand, leave when idle, and never hold up an exit."""

import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

IDLE_SECONDS = 2.0


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share(work: Callable[[], None], threads: int) -> None:
    """Run `work` here, and on other threads that are free before it ends, up to `threads` in all."""
    if threads <= 1:
        return work()
    invitations = [_Invitation(work) for _ in range(threads - 1)]
    _helpers.send(invitations)
    try:
        work()
    finally:
        for invitation in invitations:
            invitation.withdraw()
    for invitation in invitations:
        if invitation.error:
            raise invitation.error
    return None


class _Invitation:
    def __init__(self, work: Callable[[], None]) -> None:
        self.error: Exception | None = None
        self._work: Callable[[], None] | None = work
        self._busy = threading.Lock()

    def accept(self) -> None:
        with self._busy:
            try:
                if self._work:
                    self._work()
            except Exception as error:
                self.error = error

    def withdraw(self) -> None:
        """Wait for a thread that has begun, and let go of the batch."""
        with self._busy:
            self._work = None


class _Helpers:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._queue: SimpleQueue[_Invitation] = SimpleQueue()
        self._lock = threading.Lock()
        self._size = 0

    def send(self, invitations: list[_Invitation]) -> None:
        with self._lock:
            while self._size < len(invitations):
                try:
                    threading.Thread(target=self._serve, name="augbridge-cpu", daemon=True).start()
                except RuntimeError:
                    # No thread is to be had, as during shutdown. The caller can do all of the work.
                    break
                self._size += 1
            for invitation in invitations[: self._size]:
                self._queue.put(invitation)

    def _serve(self) -> None:
        while True:
            try:
                self._queue.get(timeout=IDLE_SECONDS).accept()
            except Empty:
                with self._lock:
                    if self._queue.empty():
                        self._size -= 1
                        return


_helpers = _Helpers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.reset)
