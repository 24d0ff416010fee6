"""Statistics of a data set, gathered a batch at a time."""

from collections.abc import Iterable

import numpy as np

from augbridge.core.errors import DataError

MAX_WHITENED_VALUES = 64 * 64 * 3
# Below this share of the largest variance, a direction holds only the rounding of float32 pixels.
_NOISE = 1e-12


def channel_moments(batches: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and standard deviation."""
    counts, means, variances = [], [], []
    for batch in batches:
        counts.append(batch[..., 0].size)
        means.append(batch.mean(axis=(0, 1, 2), dtype=np.float64))
        variances.append(batch.var(axis=(0, 1, 2), dtype=np.float64))
    mean = np.average(means, axis=0, weights=counts)
    spread = np.array(variances) + (np.array(means) - mean) ** 2
    return mean, np.sqrt(np.average(spread, axis=0, weights=counts))


def whitening(batches: Iterable[np.ndarray], epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean, and the ZCA matrix of the images once that is subtracted."""
    count, shape, total, products = 0, None, np.zeros(()), np.zeros(())
    for batch in batches:
        shape = shape or batch.shape[1:]
        _check_whitening(batch.shape[1:], shape)
        flat = batch.reshape(len(batch), -1).astype(np.float64)
        count, total, products = count + len(flat), total + flat.sum(axis=0), products + flat.T @ flat
    assert shape
    pixel_mean = total / count
    mean = pixel_mean.reshape(-1, shape[-1]).mean(axis=0)
    off_centre = pixel_mean - np.tile(mean, shape[0] * shape[1])
    moments = products / count - np.outer(pixel_mean, pixel_mean) + np.outer(off_centre, off_centre)
    variances, directions = np.linalg.eigh(moments)
    varies = variances > max(variances[-1], 0) * _NOISE
    kept = directions[:, varies]
    return mean, (kept / np.sqrt(variances[varies] + epsilon * variances.mean())) @ kept.T


def _check_whitening(shape: tuple[int, ...], first: tuple[int, ...]) -> None:
    if shape != first:
        raise DataError(f"ZCAWhiten met images of {first} and of {shape}. Put a Resize before it.")
    if np.prod(shape) > MAX_WHITENED_VALUES:
        raise DataError(
            f"ZCAWhiten on images of {shape} needs a matrix of {np.prod(shape) ** 2 * 4 / 1e9:.1f} GB. "
            f"It takes up to {MAX_WHITENED_VALUES} values an image (64x64x3). Put a Resize before it, "
            "or use Normalize."
        )
