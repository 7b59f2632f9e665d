"""Folders of ordinary image files."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rltk.data.notes import warn
from rltk.errors import UserError

MAX_BYTES = 2**32
SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# Whatever a file is called, no other decoder sees it.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")


def read_images(folder: Path, size: int, note: Callable[[str], None] = warn) -> np.ndarray:
    """The images in and under `folder`, in order of path, as uint8 `[N, size, size, C]`.

    Each is turned upright, laid on white, scaled and cropped about its centre. C is 1 if all are
    grey, and otherwise 3. Hidden files are left out; so are damaged ones, of which `note` hears.
    """
    paths = _find_images(folder, note)
    if (needed := len(paths) * size * size * 3) > MAX_BYTES:
        raise UserError(
            f"{len(paths):,} images of {size} x {size} pixels need {needed / 2**30:.1f} GiB, past "
            f"the limit of {MAX_BYTES // 2**30} GiB; use fewer, or a smaller size"
        )
    images, count, is_grey = np.empty((len(paths), size, size, 3), np.uint8), 0, True
    for path in paths:
        try:
            images[count] = pixels = _read_image(path, size)
        # Damage surfaces as almost any exception, depending on the decoder.
        except Exception as error:
            note(f"skipped {path}: {error}")
            continue
        count, is_grey = count + 1, is_grey and bool(np.all(pixels == pixels[..., :1]))
    if not count:
        raise UserError(f"{folder} holds no readable image ({', '.join(SUFFIXES)})")
    return images[:count, ..., :1].copy() if is_grey else images[:count]


def fit_square(image: Image.Image, size: int) -> np.ndarray:
    """The largest central square of `image`, scaled to `[size, size, C]`."""
    square = ImageOps.fit(image, (size, size), Image.Resampling.LANCZOS)
    return np.asarray(square).reshape(size, size, -1)


def _find_images(folder: Path, note: Callable[[str], None]) -> list[Path]:
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    paths = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: note(f"skipped: {error}")):
        # A run's own pictures would change the data under it.
        if "flags.cfg" in names and parent != str(folder):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in paths if path.suffix.lower() in SUFFIXES)


def _read_image(path: Path, size: int) -> np.ndarray:
    # Pillow warns of odd metadata and of large images; it still refuses huge ones.
    with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as file:
        # Lets a large JPEG be decoded at a fraction of its size.
        file.draft(None, (2 * size, 2 * size))
        image = _with_8_bits(ImageOps.exif_transpose(file)).convert("RGBA")
    white = Image.new("RGBA", image.size, "white")
    return fit_square(Image.alpha_composite(white, image).convert("RGB"), size)


def _with_8_bits(image: Image.Image) -> Image.Image:
    """Scales deeper pixels, which Pillow's own conversion would clip."""
    if not image.mode.startswith(("I", "F")):
        return image
    white = 1 if image.mode == "F" else 2**16 - 1
    pixels = np.asarray(image, np.float32) / white
    if not np.all((pixels >= 0) & (pixels <= 1)):
        raise ValueError(f"its pixels are not all from 0 to {white}")
    return Image.fromarray(np.round(255 * pixels).astype(np.uint8))
