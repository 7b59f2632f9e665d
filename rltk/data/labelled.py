"""Images with classes."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from rltk.data.builtin import builtin_name, has_mnist, load_mnist, make_shapes
from rltk.data.images import find_images, fit_square, read_files
from rltk.errors import UserError, warn
from rltk.files import PathLike, user_path

_SPLIT = re.compile(
    r"(train(ing)?|val(id(ation)?)?|dev|test(ing)?)([ _-]?(set|data|images))?", re.I
)


class Labelled(NamedTuple):
    """uint8 `images` `[N, S, S, C]`, int32 `labels` `[N]`, and the `names` that those index."""

    images: np.ndarray
    labels: np.ndarray
    names: list[str]


def read_classes(folder: PathLike, size: int) -> Labelled:
    """Reads as `read_images` does. Each subfolder with images in it, at any depth, is a class.

    Top folders such as `train` and `test` are merged, since the split is made afresh.
    """
    folder = Path(folder)
    paths = find_images(folder)
    if loose := [path for path in paths if path.parent == folder]:
        raise UserError(f"{loose[0]} has no class; put each class's images in a folder of its own")
    parts = {path: path.parent.relative_to(folder).parts for path in paths}
    is_split = all(_SPLIT.fullmatch(x[0]) for x in parts.values())
    is_split &= any(len(x) > 1 for x in parts.values())
    if is_split:
        warn(f"merging the top folders of {folder}; the images are split afresh")
        if unlabelled := sorted({x[0] for x in parts.values() if len(x) == 1}):
            warn(f"skipping the images that have no class in {', '.join(unlabelled)}")
    images, paths = read_files([x for x in paths if len(parts[x]) > is_split], size, folder)
    folders = ["/".join(parts[path][is_split:]) for path in paths]
    names, labels = np.unique(folders, return_inverse=True)
    if len(names) < 2:
        raise UserError(f"{folder} needs a folder for each of at least 2 classes")
    return Labelled(images, labels.astype(np.int32), names.tolist())


def default_classes() -> str:
    """MNIST if it is installed, and otherwise drawn shapes."""
    return "mnist" if has_mnist() else "shapes"


def load_classes(name: str, size: int) -> Labelled:
    """`mnist`, `shapes` or `glyphs`, or the class folders under any other `name`."""
    key = builtin_name(name, ("mnist", "shapes", "glyphs"))
    if key == "mnist":
        images, labels = load_mnist(size)
        return Labelled(images, labels.astype(np.int32), list("0123456789"))
    if key == "shapes":
        images = make_shapes(size)
        return Labelled(
            images, np.arange(len(images), dtype=np.int32) % 3, ["ellipse", "box", "triangle"]
        )
    if key == "glyphs":
        return make_glyphs(size)
    return read_classes(user_path(name), size)


def make_glyphs(size: int = 28, classes: int = 600, count: int = 20) -> Labelled:
    """Invented characters of two or three curved strokes, each written `count` times unsteadily."""
    rng, images = np.random.RandomState(0), []
    t = np.linspace(0, 1, 10)[:, None]
    bezier = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    for _ in range(classes):
        strokes = rng.uniform(-24, 24, (rng.randint(2, 4), 4, 2))
        for _ in range(count):
            slant = np.eye(2) + rng.normal(0, 0.12, (2, 2))
            points = bezier @ rng.normal(strokes, 2) @ slant + rng.normal(32, 2.5, 2)
            image, width = Image.new("L", (64, 64)), rng.randint(3, 7)
            for line in points:
                ImageDraw.Draw(image).line(line.ravel().tolist(), 255, width)
            images.append(fit_square(image, size))
    labels = np.arange(classes, dtype=np.int32).repeat(count)
    return Labelled(np.stack(images), labels, [str(label) for label in range(classes)])
