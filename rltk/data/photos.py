"""Crops of the photographs that scikit-image, scikit-learn and Matplotlib ship."""

import importlib.util
from pathlib import Path

import numpy as np
from PIL import Image

from rltk.data.images import MAX_BYTES, read_picture
from rltk.data.splits import Splits
from rltk.errors import UserError, missing_extra

_FOLDERS = {
    "skimage": "data",
    "sklearn": "datasets/images",
    "matplotlib": "mpl-data/sample_data",
}
# Whole photographs are held out. The astronaut is in no part, so that it can test a whole picture.
_TRAIN = (
    *("skimage/coffee.png", "skimage/rocket.jpg", "skimage/motorcycle_left.png"),
    *("skimage/camera.png", "skimage/coins.png", "skimage/ihc.png"),
    "matplotlib/grace_hopper.jpg",
)
_VALIDATION = ("sklearn/flower.jpg",)
_TEST = ("skimage/chelsea.png", "sklearn/china.jpg")
_COUNTS = (20_000, 256, 1024)
_SMALLEST_CROP = 32


def has_photos() -> bool:
    """Whether `load_photos` can work: it needs the `data` extra."""
    return all(map(importlib.util.find_spec, _FOLDERS))


def load_photos(size: int = 32) -> Splits:
    """Square crops at many scales, as uint8 `[N, size, size, 3]`.

    So few photographs hold few colours, so training crops are also turned and recoloured.
    """
    if not has_photos():
        raise missing_extra("The built-in photographs", "data")
    if sum(_COUNTS) * size * size * 3 > MAX_BYTES:
        raise UserError(f"crops of {size} pixels are past the limit of {MAX_BYTES // 2**30} GiB")
    rng = np.random.RandomState(0)
    parts = zip((_TRAIN, _VALIDATION, _TEST), _COUNTS, strict=True)
    splits = Splits(*(_crops(names, count, size, rng) for names, count in parts))
    for crop in splits.train:
        varied = np.rot90(crop, rng.randint(4))[..., rng.permutation(3)]
        crop[...] = 255 - varied if rng.rand() < 0.25 else varied
    return splits


def _crops(names: tuple[str, ...], count: int, size: int, rng: np.random.RandomState) -> np.ndarray:
    # Large crops come from smaller copies, which is many times quicker.
    pyramids = [[photo.reduce(2**level) for level in range(5)] for photo in map(_open, names)]
    crops = np.empty((count, size, size, 3), np.uint8)
    for index in range(count):
        pyramid = pyramids[index % len(pyramids)]
        side = np.exp(rng.uniform(np.log(_SMALLEST_CROP), np.log(min(pyramid[0].size))))
        corner = rng.uniform(0, np.array(pyramid[0].size) - side)
        level = int(np.clip(np.log2(side / size), 0, len(pyramid) - 1))
        box = np.concatenate([corner, corner + side]) / 2**level
        crop = pyramid[level].resize((size, size), Image.Resampling.BICUBIC, tuple(box))
        crops[index] = np.asarray(crop)
    return crops


def _open(name: str) -> Image.Image:
    package, file = name.split("/")
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return Image.fromarray(read_picture(Path(spec.origin).parent / _FOLDERS[package] / file))
