"""Resizing and standardising, written once for logged arrays and for live tensors."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from rltk.errors import UserError

_LEAST_DEVIATION = 1e-3
_ROWS_AT_ONCE = 1024


class Resize(NamedTuple):
    """Bilinear resizing of square images, as a `[new, old]` matrix on each side."""

    matrix: np.ndarray

    def __call__(self, images: Any) -> Any:
        """From float32 `[B, old, old]` or `[B, old, old, 1]` to `[B, new, new]`."""
        images = images[..., 0] if len(images.shape) == 4 else images
        return self.matrix @ (images @ self.matrix.T)

    def all_of(self, images: np.ndarray) -> np.ndarray:
        """The same for images of any dtype, without a float copy of them all."""
        parts = np.split(images, range(_ROWS_AT_ONCE, len(images), _ROWS_AT_ONCE))
        return np.concatenate([self(part.astype(np.float32, copy=False)) for part in parts])


class Standardize(NamedTuple):
    """A `mean` and a `deviation` for each pixel."""

    mean: np.ndarray
    deviation: np.ndarray

    def __call__(self, states: Any) -> Any:
        return (states - self.mean) / self.deviation


def fit_resize(name: str, shape: tuple[int, ...], size: int) -> Resize | None:
    """The `Resize` for the column `name`, whose rows have `shape`; `None` if it has that size."""
    if len(shape) < 2 or shape[0] != shape[1] or shape[2:] not in ((), (1,)):
        raise UserError(
            f"--image_size needs square 2-D images, but each row of column {name} has shape "
            f"{list(shape)}"
        )
    if shape[0] == size:
        return None
    identity = Image.fromarray(np.eye(shape[0], dtype=np.float32))
    return Resize(np.array(identity.resize((shape[0], size), Image.Resampling.BILINEAR)))


def fit_standardize(states: np.ndarray, next_states: np.ndarray) -> Standardize:
    """One mean and deviation for both. A pixel that hardly varies is only centred."""
    pair = states, next_states
    mean = np.mean([part.mean(0, np.float64) for part in pair], 0).astype(np.float32)
    variance = np.mean([np.square(part - mean).mean(0, np.float64) for part in pair], 0)
    deviation = np.where(variance < _LEAST_DEVIATION**2, 1, np.sqrt(variance))
    return Standardize(mean, deviation.astype(np.float32))
