"""Keeps a forked child from waiting for a thread that only its parent has."""

import contextlib
import functools
import importlib
import logging  # noqa: F401 - its own fork handler must be registered before ours, so that it runs after.
import os
import sys
import threading
import weakref
from typing import Protocol


class Lockable(Protocol):
    def acquire(self) -> object: ...

    def release(self) -> None: ...


_reset_in_child: "weakref.WeakSet[threading.Lock]" = weakref.WeakSet()
_awaited: list[Lockable] = []
_held = threading.local()


def new_lock() -> "threading.Lock":
    """A lock that a child finds free. What it guards must be sound at any moment."""
    lock = threading.Lock()
    _reset_in_child.add(lock)
    return lock


def wait_before_forking(lock: Lockable) -> None:
    """Have a fork wait for this reentrant lock, because what it guards is unusable while half done."""
    _awaited.append(lock)


def _before_fork() -> None:
    _held.locks = []
    while True:
        # A module that another thread is importing would stay locked and half made in the child.
        waited_for = _being_imported()
        for name in waited_for:
            with contextlib.suppress(Exception):  # The thread that began the import reports it.
                importlib.import_module(name)
        _held.locks = list(_awaited)
        for lock in _held.locks:
            lock.acquire()
        # An import that began meanwhile may need those locks. What is left over is this thread's own.
        if _being_imported() <= waited_for and _held.locks == _awaited:
            return
        _release()


def _release() -> None:
    while _held.locks:
        _held.locks.pop().release()


def _after_fork_in_child() -> None:
    _release()
    for lock in _reset_in_child:
        if lock.locked():
            lock.release()
    if sys.version_info < (3, 12):
        _reset_cached_properties()


def _reset_cached_properties() -> None:
    """Until Python 3.12, a `cached_property` holds a lock for its whole class while it computes."""
    for name in _our_modules():
        classes = [value for value in vars(sys.modules[name]).values() if _is_ours(value)]
        for member in (member for kind in classes for member in vars(kind).values()):
            if type(member) is functools.cached_property:
                vars(member)["lock"] = threading.RLock()


def _is_ours(value: object) -> bool:
    return issubclass(type(value), type) and str(value.__module__).startswith("augbridge.")


def _our_modules() -> list[str]:
    return [name for name, module in sys.modules.copy().items() if name.startswith("augbridge.") and module]


def _being_imported() -> set[str]:
    specs = ((name, getattr(sys.modules.get(name), "__spec__", None)) for name in _our_modules())
    return {name for name, spec in specs if getattr(spec, "_initializing", False)}


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_release, after_in_child=_after_fork_in_child)
