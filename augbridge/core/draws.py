"""Random draws as a stateless hash of (seed, epoch, sample index, slot).

Only int32 arithmetic is used, masked to 31 bits: JAX has no int64 by default, and Keras on torch has
no uint32. The bits are the same in every namespace.
"""

import hashlib
import math
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Integral
from operator import add
from typing import Any

import numpy as np

from augbridge.core.arrays import NUMPY, Array, Namespace, Value
from augbridge.core.errors import SpecError
from augbridge.core.ranges import Range, bounds

MASK = 2**31 - 1
_SLOTS_AT_ONCE = 16
_SLOTS_AN_OP = 2**16
# Each attempt succeeds more than 95 times in 100.
_GAMMA_ATTEMPTS = 4


def resolve_seed(seed: int | None) -> int:
    """A user's seed as an int. None takes a fresh one, and leaves global random state alone."""
    if seed is None:
        return secrets.randbits(31)
    if not isinstance(seed, Integral) or isinstance(seed, bool):
        raise SpecError(f"seed={seed!r} is not an integer. Give an int, or None for a fresh seed.")
    return int(seed)


def derive_seed(*parts: int | str | bytes) -> int:
    """A 31-bit seed that depends on all of `parts`. Near inputs give unrelated seeds."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "little") & MASK


def mix(xp: Namespace, x: Array) -> Array:
    """Scramble non-negative int32 values, one to one."""
    for shift, multiplier in ((16, 0x21F0AAAD), (15, 0x735A2D97)):
        x = xp.xor(x, xp.shift_right(x, xp.ints(shift)))
        x = xp.bit_and(x * xp.ints(multiplier), xp.ints(MASK))
    return xp.xor(x, xp.shift_right(x, xp.ints(15)))


def sample_keys(xp: Namespace, seed: Array, epoch: Array, index: Array) -> Array:
    """One key a sample. `seed` comes from `derive_seed`; all three are non-negative int32."""
    return mix(xp, xp.xor(mix(xp, xp.xor(mix(xp, xp.xor(index, seed)), epoch)), seed))


def slot_keys(first: int, count: int) -> np.ndarray:
    """One key for each of `count` slots."""
    return mix(NUMPY, NUMPY.ints(np.arange(first, first + count) + 1))


def units(xp: Namespace, sample_key: Array, slot_key: Array) -> Array:
    """A sample's draw in a slot, uniform in [0, 1)."""
    bits = mix(xp, xp.xor(sample_key, slot_key))
    return xp.floats(xp.shift_right(bits, xp.ints(7))) * 2.0**-24


def pixel_units(xp: Namespace, key: Array, place: Array) -> Array:
    """One of 65,536 even steps inside (0, 1) for each int32 `place`, a value's flat index in its image."""
    bits = mix(xp, xp.xor(mix(xp, xp.ints(key)), place))
    return (xp.floats(xp.shift_right(bits, xp.ints(15))) + 0.5) * 2.0**-16


@dataclass(slots=True)
class Samples:
    """Says which draws the images of a batch get. `epoch` and `index` lie in 0..MASK."""

    seed: int | None
    """None means that `index` holds the keys themselves, as when a library's generator has drawn them."""
    epoch: int
    index: np.ndarray
    first: int | None = None
    """The index of the first sample of their batch, of which they may be a part. None is their own first."""

    def __getitem__(self, rows: Any) -> "Samples":
        return Samples(self.seed, self.epoch, self.index[rows], self.first_index)

    @property
    def first_index(self) -> int:
        return self.index.item(0) if self.first is None else self.first

    def keys(self) -> np.ndarray:
        if self.seed is None:
            return NUMPY.ints(self.index)
        seed, epoch = NUMPY.ints(derive_seed(self.seed)), NUMPY.ints(self.epoch)
        return sample_keys(NUMPY, seed, epoch, NUMPY.ints(self.index))

    def draws(self) -> "Draws":
        return Draws(NUMPY, self.keys(), replace(self, index=np.array([self.first_index])).keys())


class Listener:
    """Hears what ops draw. This one takes no notice; that of `Draw.parameters` does."""

    @contextmanager
    def to_op(self, op: Any) -> Iterator[dict[str, Any]]:
        """Surrounds an op's draws. The dict takes its "primitives", and the samples "chosen" for it."""
        yield {}

    def drawn(self, span: Range | None, value: Array) -> Array:
        return value


class Draws:
    """Hands out independent draws, one number a sample. Each request takes the next slot."""

    listener = Listener()

    def __init__(self, xp: Namespace, keys: Array, first_key: Array = None) -> None:
        self.xp = xp
        self._keys, self._first_key = keys, first_key
        self._slot = 0
        self._units: Array = None

    def seek(self, position: int) -> None:
        """Go to the slots of a spec's op, so that it draws alike when the spec is run in parts."""
        self._slot = position * _SLOTS_AN_OP

    def unit(self) -> Array:
        """Uniform in [0, 1)."""
        xp, row = self.xp, self._slot % _SLOTS_AT_ONCE
        if row == 0:
            # Hashing a block of slots costs as few array calls as hashing one.
            slots = slot_keys(self._slot, _SLOTS_AT_ONCE)
            self._units = units(xp, self._keys[None, :], xp.ints(slots[:, None]))
        self._slot += 1
        return self._units[row]

    def unit_for_batch(self) -> Array:
        """The `unit` of the batch's first sample, as one number for all."""
        own = self.unit()
        if self._first_key is None:
            return own[0]
        return units(self.xp, self._first_key, slot_keys(self._slot - 1, 1))[0]

    def uniform(self, span: Range | None) -> Array:
        low, high = bounds(span)
        return self.listener.drawn(span, self.unit() * (high - low) + low)

    def whole(self, span: Range) -> Array:
        """A whole number from the range, both ends included."""
        low, high = bounds(span)
        return self.listener.drawn(span, self.position((0, 1), float(high - low)) + low)

    def key(self) -> Array:
        """A whole number that seeds `pixel_units`."""
        return self.unit() * 2.0**24

    def ranks(self, count: int) -> list[Value]:
        """Where each of `count` things lands in a shuffle, from 0."""
        ranks: list[Value] = []
        for size in range(count):
            place = self.position((0, 1), float(size))
            ranks = [*(self.xp.where(rank >= place, rank + 1.0, rank) for rank in ranks), place]
        return ranks

    def dirichlet(self, alpha: float, count: int) -> list[Array]:
        """Shares that sum to 1. With two of them, each is Beta(alpha, alpha)."""
        logs = [self._log_gamma(alpha) for _ in range(count)]
        largest = reduce(self.xp.maximum, logs)
        parts = [self.xp.exp(log - largest) for log in logs]
        total = reduce(add, parts)
        return [part / total for part in parts]

    def _log_unit(self) -> Array:
        return self.xp.log(1.0 - self.unit())

    def _log_gamma(self, shape: float) -> Array:
        """Marsaglia and Tsang's method. Logarithms keep a small shape from giving zeros."""
        xp, d = self.xp, shape + 2 / 3
        found: Value = 0.0
        for _ in range(_GAMMA_ATTEMPTS):
            normal = xp.sqrt(-2.0 * self._log_unit()) * xp.cos(self.unit() * (2 * math.pi))
            log_v = 3.0 * xp.log(xp.maximum(1.0 + normal / math.sqrt(9 * d), 1e-9))
            accepted = self._log_unit() < normal * normal / 2 + d * (1.0 - xp.exp(log_v) + log_v)
            found = xp.where(accepted, log_v, found)
        return found + self._log_unit() / shape

    def chance(self, p: float) -> Array:
        """True with probability `p`."""
        return self.unit() < p

    def position(self, span: Range, room: Value) -> Array:
        """A whole number in 0..room. A `span` of (0, 1) makes each as likely as the next."""
        return self.xp.minimum(self.xp.floor(self.uniform(span) * (room + 1.0)), room)
