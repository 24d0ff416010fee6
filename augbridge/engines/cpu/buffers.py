"""Memory for work and results. A fresh large array costs page faults, so old ones are used again."""

import math
import threading
from collections import deque
from functools import cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from augbridge.engines.cpu.workers import usable_cores

# A flow has a batch in flight for each of up to 16 threads, and its reader holds a few more.
_MOST_THREADS, _BEYOND_THREADS = 16, 4
# The allocator reuses smaller blocks by itself, and larger ones are too much to hold on to.
_SMALLEST, _LARGEST = 2**20, 2**29
_ALIGNMENT = 64
_LARGEST_KEPT_BY_A_THREAD = 2**26
_of_thread = threading.local()


def working_memory(size: int) -> np.ndarray:
    """At least `size` bytes, which are this thread's until it asks again."""
    memory = getattr(_of_thread, "memory", None)
    if memory is None or len(memory) < size:
        # Some to spare, as the next picture may be a little larger.
        memory = np.empty(size + size // 4, np.uint8)
        _of_thread.memory = memory if size <= _LARGEST_KEPT_BY_A_THREAD else None
    return memory


class _Block(NamedTuple):
    memory: np.ndarray
    size: int
    start: int
    """The first aligned address."""


class Recycler:
    """Makes arrays, from any thread, and keeps the memory of the last few that were dropped."""

    def __init__(self) -> None:
        self._free: deque[_Block] = deque(maxlen=min(usable_cores(), _MOST_THREADS) + _BEYOND_THREADS)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if not _SMALLEST <= size <= _LARGEST:
            return np.empty(shape, dtype)
        return np.asarray(_Lease(self._take(size), shape, dtype, self._free))

    def _take(self, size: int) -> _Block:
        """Blocks of other sizes stay until newer ones oust them: an epoch may end on a short batch."""
        unfit = []
        try:
            while not size <= (block := self._free.pop()).size <= 2 * size:
                unfit.append(block)
        except IndexError:
            memory = np.empty(size + _ALIGNMENT, np.uint8)
            block = _Block(memory, size, memory.ctypes.data + -memory.ctypes.data % _ALIGNMENT)
        if unfit:
            self._free.extend(reversed(unfit))
        return block


class _Lease:
    """The base of a result, which every view of it keeps alive."""

    __slots__ = ("__array_interface__", "_block", "_free")

    def __init__(self, block: _Block, shape: tuple[int, ...], dtype: np.dtype, free: deque[_Block]) -> None:
        self._block, self._free = block, free
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": _typestr(dtype),
            "data": (block.start, False),
        }

    def __del__(self) -> None:
        self._free.append(self._block)


_typestr = cache(attrgetter("str"))
