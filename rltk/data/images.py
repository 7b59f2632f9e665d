"""Folders of ordinary image files."""

import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rltk.data.finding import find_files
from rltk.errors import UserError, warn
from rltk.files import PathLike

MAX_BYTES = 2**32
MAX_PIXELS = 2**26
SUFFIXES: tuple[str, ...] = (".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm")
SUFFIXES += (".tif", ".tiff", ".webp")
# Whatever a file is called, no other decoder sees it.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")


def read_images(folder: PathLike, size: int, note: Callable[[str], None] = warn) -> np.ndarray:
    """The images in and under `folder`, in order of path, as uint8 `[N, size, size, C]`.

    Each is turned upright, laid on white, scaled and cropped about its centre. C is 1 if all are
    grey, and otherwise 3. Hidden files are left out; so are damaged ones, of which `note` hears.
    """
    folder = Path(folder)
    return read_files(find_images(folder, note), size, folder, note)[0]


def read_files(
    paths: Sequence[Path], size: int, folder: Path, note: Callable[[str], None] = warn
) -> tuple[np.ndarray, list[Path]]:
    """As `read_images`, for some files of `folder`. Also returns those that could be read."""
    if (needed := len(paths) * size * size * 3) > MAX_BYTES:
        raise UserError(
            f"{len(paths):,} images of {size} x {size} pixels need {needed / 2**30:.1f} GiB, past "
            f"the limit of {MAX_BYTES // 2**30} GiB; use fewer, or a smaller size"
        )
    images, is_grey = np.empty((len(paths), size, size, 3), np.uint8), True
    read: list[Path] = []
    for path in paths:
        try:
            images[len(read)] = pixels = fit_square(_open_upright(path, 2 * size), size)
        # Damage surfaces as almost any exception, depending on the decoder.
        except Exception as error:
            note(f"skipped {path}: {_cause(error)}")
            continue
        read.append(path)
        is_grey = is_grey and bool(np.all(pixels == pixels[..., :1]))
    if not read:
        raise UserError(f"{folder} holds no readable image ({', '.join(SUFFIXES)})")
    return images[: len(read), ..., :1].copy() if is_grey else images[: len(read)], read


def read_picture(path: PathLike, max_pixels: int = MAX_PIXELS) -> np.ndarray:
    """One image file at its own size, upright and laid on white, as uint8 `[H, W, 3]`."""
    try:
        return np.asarray(_open_upright(Path(path), None, max_pixels))
    except Exception as error:
        raise UserError(f"cannot read {path}: {_cause(error)}") from error


def fit_square(image: Image.Image, size: int) -> np.ndarray:
    """The largest central square of `image`, scaled to `[size, size, C]`."""
    square = ImageOps.fit(image, (size, size), Image.Resampling.LANCZOS)
    return np.asarray(square).reshape(size, size, -1)


def find_images(folder: Path, note: Callable[[str], None] = warn) -> list[Path]:
    """The image files in and under `folder`, sorted, without hidden ones or a run's own."""
    return find_files(folder, SUFFIXES, note)


def _open_upright(path: Path, side: int | None, max_pixels: float = math.inf) -> Image.Image:
    # Pillow warns of odd metadata and of large images; it still refuses huge ones.
    # Given a path, it maps an uncompressed TIFF into memory, and scrambles a rotated one.
    with (
        warnings.catch_warnings(action="ignore"),
        path.open("rb") as data,
        Image.open(data, formats=_FORMATS) as file,
    ):
        if file.width * file.height > max_pixels:
            raise ValueError(f"its {file.width} x {file.height} pixels are over {max_pixels:,}")
        # Lets a large JPEG be decoded at a fraction of its size.
        file.draft(None, (side, side) if side else None)
        image = _with_8_bits(ImageOps.exif_transpose(file)).convert("RGBA")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image).convert("RGB")


def _cause(error: Exception) -> object:
    if isinstance(error, Image.UnidentifiedImageError):
        return f"it is none of {', '.join(_FORMATS)}"
    return getattr(error, "strerror", None) or error


def _with_8_bits(image: Image.Image) -> Image.Image:
    """Scales deeper pixels, which Pillow's own conversion would clip."""
    if not image.mode.startswith(("I", "F")):
        return image
    white = 1 if image.mode == "F" else 2**16 - 1
    pixels = np.asarray(image, np.float32) / white
    if not np.all((pixels >= 0) & (pixels <= 1)):
        raise ValueError(f"its pixels are not all from 0 to {white}")
    return Image.fromarray(np.round(255 * pixels).astype(np.uint8))
