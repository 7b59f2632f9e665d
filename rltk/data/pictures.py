"""Sets of pictures to paint, by name."""

import collections
from pathlib import Path

import numpy as np

from rltk.data.builtin import builtin_name, jostled, load_mnist, make_shapes
from rltk.data.images import find_images, read_files, read_images
from rltk.data.photos import has_photos, load_photos
from rltk.data.splits import Splits, split_rows
from rltk.errors import UserError
from rltk.files import user_path

# Where each set's pictures lie once its archive is unpacked, anywhere under the folder.
_NAMED = {
    "celeba": "img_align_celeba",
    "pascal": "jpegimages",
    "sketchy": "tx_000000000000",
    "cats": "",
    "all": "",
}
_CELEBA_FILES, _TEST_FILES, _SKETCHY_FILES, _VALIDATION_FILES = 200_000, 2_001, 90, 256
# 3,500 digits are few.
_DIGIT_COPIES = 11


def load_pictures(name: str = "", size: int = 32, folder: str = "") -> Splits:
    """A set of pictures, as uint8 `[N, size, size, 3]`.

    Args:
        name: `photos`, `mnist` or `shapes`, which are built in; `celeba`, `pascal`, `sketchy`,
            `cats` or `all`, which are read from `folder`; or the path of any folder of images.
            Empty: `photos` if the `data` extra is installed, and otherwise `shapes`.
        size: Pixels along a side.
        folder: Where a named set was unpacked.
    """
    name = name or default_pictures()
    key = builtin_name(name, ("photos", "mnist", "shapes")) or name.lower()
    if bool(folder) != (key in _NAMED):
        raise UserError(f"--data_dir goes with, and is needed for, --data={'|'.join(_NAMED)}")
    if key == "photos":
        splits = load_photos(size)
    elif key == "mnist":
        splits = split_rows(load_mnist(size)[0])
        splits = splits._replace(train=jostled(splits.train, _DIGIT_COPIES))
    elif key == "shapes":
        splits = split_rows(make_shapes(size))
    elif key in _NAMED:
        splits = _load_named(key, user_path(folder), size)
    else:
        splits = split_rows(read_images(user_path(name), size))
    return Splits(*(np.broadcast_to(part, (*part.shape[:3], 3)) for part in splits))


def default_pictures() -> str:
    """The name of the set that an empty name stands for."""
    return "photos" if has_photos() else "shapes"


def _load_named(name: str, folder: Path, size: int) -> Splits:
    paths = find_images(folder)
    usual = [path for path in paths if _NAMED[name] in str(path.relative_to(folder)).lower()]
    paths = usual or paths
    if name == "sketchy":
        # Its sketches lie in folders of the same names as its photographs.
        paths = [path for path in paths if "photo" in path.relative_to(folder).parts] or paths
    images, paths = read_files(paths[: _CELEBA_FILES if name == "celeba" else None], size, folder)
    is_test = np.arange(len(paths)) < min(_TEST_FILES, max(len(paths) // 5, 1))
    if name == "sketchy":
        is_test = _places_in_class(paths) >= _SKETCHY_FILES
    rest = images[~is_test]
    if not is_test.any() or len(rest) < 2:
        needed = f"over {_SKETCHY_FILES} images in a class" if name == "sketchy" else "3 images"
        raise UserError(f"{folder} is too small to split as {name}: it needs {needed}")
    is_validation = np.arange(len(rest)) % max(10, len(rest) // _VALIDATION_FILES) == 0
    return Splits(rest[~is_validation], rest[is_validation], images[is_test])


def _places_in_class(paths: list[Path]) -> np.ndarray:
    seen, places = collections.Counter[Path](), []
    for path in paths:
        places.append(seen[path.parent])
        seen[path.parent] += 1
    return np.array(places)
