"""Paint scikit-image's astronaut with and without refinement, and check the SVG with resvg.

Example: python -m benchmarks.astronaut runs/astronaut
"""

import io
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import resvg_py
from PIL import Image
from skimage import data

_STROKES = 5_000


def _pixels(source: Path | io.BytesIO) -> np.ndarray:
    return np.asarray(Image.open(source).convert("RGB")) / 255


def _paint(picture: Path, refine: int) -> np.ndarray:
    logdir = picture.with_name(f"refine-{refine}")
    flags = [f"--image={picture}", f"--strokes={_STROKES}", f"--refine={refine}"]
    started = time.perf_counter()
    command = [sys.executable, "-m", "experiments.paint", *flags, f"--logdir={logdir}"]
    subprocess.run(command, check=True)
    seconds = time.perf_counter() - started
    canvas = _pixels(logdir / "painting.png")
    drawn = resvg_py.svg_to_bytes(svg_string=(logdir / "painting.svg").read_text("utf-8"))
    error, gap = (np.mean((canvas - _pixels(x)) ** 2) for x in (picture, io.BytesIO(bytes(drawn))))
    strokes = json.loads((logdir / "result.json").read_text("utf-8"))["strokes"]
    print(f"refine {refine}: {strokes} strokes, {seconds:.0f} s, error {error:.5f}, SVG {gap:.5f}")
    return np.round(255 * canvas).astype(np.uint8)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "runs/astronaut")
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(data.astronaut()).save(folder / "astronaut.png")
    panels = [data.astronaut(), *(_paint(folder / "astronaut.png", steps) for steps in (0, 20))]
    Image.fromarray(np.hstack(panels)).save(folder / "astronaut.jpg", quality=85)
