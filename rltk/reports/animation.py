"""Animated GIFs of any length, in bounded memory."""

from pathlib import Path

import numpy as np
from PIL import Image

from rltk.files import atomic_file

MAX_FRAMES = 600
# Browsers slow down any frame shorter than this.
_MIN_MILLISECONDS = 20


class GifRecorder:
    """Collects frames. Past `MAX_FRAMES` it keeps every other one, and shows each for longer."""

    def __init__(self, frames_per_second: float = 30) -> None:
        self._milliseconds = 1000 / frames_per_second
        self._frames: list[Image.Image] = []
        self._seen, self._stride = 0, 1

    def add(self, frame: np.ndarray) -> None:
        """Takes a uint8 `[H, W, 3]` or `[H, W]` picture."""
        if self._seen % self._stride == 0:
            image = Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB")
            self._frames.append(image.quantize(method=Image.Quantize.FASTOCTREE))
        self._seen += 1
        if len(self._frames) > MAX_FRAMES:
            self._frames, self._stride = self._frames[::2], 2 * self._stride

    def save(self, path: Path) -> None:
        """Writes the frames as a looping GIF."""
        duration = max(_MIN_MILLISECONDS, round(self._milliseconds * self._stride))
        first, *rest = self._frames
        with atomic_file(path) as file:
            first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
