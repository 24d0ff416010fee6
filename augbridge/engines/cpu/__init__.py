"""The fused engine for NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from augbridge.core import pixels
from augbridge.core import primitives as p
from augbridge.core.arrays import NUMPY
from augbridge.core.draws import Draws, Samples
from augbridge.engines.plan import fuse


class CpuEngine:
    def __init__(self, program: p.Program, threads: int | None = None) -> None:
        self._program = program

    def __call__(self, images: np.ndarray, samples: Samples, dtype: np.dtype) -> np.ndarray:
        lowered = self._program.lower(Draws(NUMPY, samples.keys()), *images.shape[1:])
        return apply(fuse(NUMPY, lowered), images, dtype)


def apply(primitives: Sequence[p.Primitive], images: np.ndarray, dtype: np.dtype) -> np.ndarray:
    x = images.astype(np.float32, order="C")
    for primitive in primitives:
        x = _run(primitive, x).astype(np.float32)
        if clip := getattr(primitive, "clip", None):
            x = np.clip(x, *clip)
    return np.ascontiguousarray(pixels.cast(x, np.dtype(dtype)))


def _each(value: Any) -> np.ndarray:
    return np.asarray(value, np.float32).reshape(-1, 1, 1, 1)


def _stack(values: Any) -> np.ndarray:
    return np.concatenate(np.broadcast_arrays(*map(_each, values)), -1)


def _run(s: p.Primitive, x: np.ndarray) -> np.ndarray:
    n, h, w, _ = x.shape
    if isinstance(s, p.Warp):
        return _warp(s, x)
    if isinstance(s, p.Linear):
        return x * _stack(s.gain) + _stack(s.bias)
    if isinstance(s, p.Stretch):
        pivot = x.mean((1, 2), keepdims=True, dtype=np.float64)
        pivot = (pivot * p.LUMA).sum(-1, keepdims=True) if s.luma else pivot
        return pivot + (x - pivot) * _each(s.factor)
    if isinstance(s, p.ColourMatrix):
        return np.stack([(x * _stack(row)).sum(-1) for row in s.rows], -1)
    if isinstance(s, p.Hsv):
        x = x - s.value_range[0]
        top, (r, g, b) = x.max(-1, keepdims=True), np.split(x, 3, -1)
        chroma = top - x.min(-1, keepdims=True)
        safe = np.maximum(chroma, 1e-20)
        hue = np.where(top == r, (g - b) / safe, np.where(top == g, 2 + (b - r) / safe, 4 + (r - g) / safe))
        k = (hue + 6 * _each(s.turns) + [5, 3, 1]) % 6
        chroma = np.minimum(chroma * _each(s.saturation), top)
        return top - chroma * np.clip(np.minimum(k, 4 - k), 0, 1) + s.value_range[0]
    if isinstance(s, p.Sharpen):
        inner, x = x[:, 1:-1, 1:-1], x.copy()
        if inner.size:
            smooth = (
                sum(x[:, i : h - 2 + i, j : w - 2 + j] for i in range(3) for j in range(3)) + 4 * inner
            ) / 13
            x[:, 1:-1, 1:-1] = smooth + (inner - smooth) * _each(s.factor)
        return x
    if isinstance(s, p.Erase):
        left, top, width, height = map(_each, s.box)
        u, v = np.arange(w)[:, None] - left, np.arange(h)[:, None, None] - top
        return np.where((u >= 0) & (u < width) & (v >= 0) & (v < height), s.value, x)
    if isinstance(s, p.UnitVariance):
        x = x.astype(np.float64)
        return (x - x.mean((1, 2, 3), keepdims=True)) / (x.std((1, 2, 3), keepdims=True) + s.epsilon)
    assert isinstance(s, p.Project)
    return np.stack([row @ s.matrix for row in x.reshape(n, -1)]).reshape(x.shape)


def _triangle(old: int, new: int) -> np.ndarray:
    distance = np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * old / new
    weights = np.maximum(1 - abs(distance) / max(old / new, 1), 0)
    return weights / weights.sum(1, keepdims=True)


def _fold(i: np.ndarray, n: np.ndarray, fill: str) -> np.ndarray:
    if fill == "wrap":
        return i % n
    if fill == "reflect":
        return np.minimum(i % (2 * n), 2 * n - 1 - i % (2 * n))
    if fill == "mirror":
        period = np.maximum(2 * n - 2, 1)
        return np.minimum(i % period, period - i % period)
    return np.clip(i, 0, n - 1)


def _warp(s: p.Warp, x: np.ndarray) -> np.ndarray:
    n, h, w, _ = x.shape
    if s.antialias:
        return np.einsum(
            "yh,nhwc,xw->nyxc", _triangle(h, s.size[0]), x, _triangle(w, s.size[1]), optimize=True
        )
    m, fill = [_each(value)[..., 0].astype(float) for value in s.matrix], s.sampling.fill
    left, top, width, height = (_each(value)[..., 0].astype(int) for value in s.window or (0, 0, w, h))
    column, row = np.arange(s.size[1]) + 0.5, np.arange(s.size[0])[:, None] + 0.5
    u, v = m[0] * column + m[1] * row + m[2], m[3] * column + m[4] * row + m[5]

    def read(i: np.ndarray, j: np.ndarray) -> np.ndarray:
        i, j = np.floor(i).astype(int), np.floor(j).astype(int)
        got = x[np.arange(n)[:, None, None], top + _fold(j, height, fill), left + _fold(i, width, fill)]
        inside = (i >= 0) & (i < width) & (j >= 0) & (j < height)
        return np.where(inside[..., None], got, s.sampling.fill_value) if fill == "constant" else got

    if s.sampling.interpolation == "nearest":
        return read(u, v)
    u, v = u - 0.5, v - 0.5
    a, b = (u % 1)[..., None], (v % 1)[..., None]
    upper, lower = (read(u, j) * (1 - a) + read(u + 1, j) * a for j in (v, v + 1))
    return upper * (1 - b) + lower * b
