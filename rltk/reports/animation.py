"""Animated GIFs of any length, in bounded memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from rltk.files import atomic_file

MAX_FRAMES = 600
# In hundredths of a second. Browsers slow down any shorter frame, and a GIF holds no longer one.
_MIN_DELAY, _MAX_DELAY = 2, 2**16 - 1


class GifRecorder:
    """Collects frames. Past `MAX_FRAMES` it keeps every other one, and shows each for longer."""

    def __init__(self, frames_per_second: float = 30) -> None:
        self._delay = 100 / frames_per_second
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
        """Writes the frames as a looping GIF that lasts as long as the game."""
        images: list[Image.Image] = []
        delays: list[int] = []
        for image, delay in self._timed_frames():
            # Pillow would join equal frames, even past the longest delay that a GIF can hold.
            is_still = bool(images) and image.convert("RGB") == images[-1].convert("RGB")
            if is_still and delays[-1] + delay <= _MAX_DELAY:
                delays[-1] += delay
            else:
                images.append(_nudged(image) if is_still else image)
                delays.append(delay)
        first, *rest = images
        duration = [10 * delay for delay in delays]
        with atomic_file(path) as file:
            first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)

    def _timed_frames(self) -> Iterator[tuple[Image.Image, int]]:
        """Frames and their delays. Rounding their times, not their delays, keeps the speed."""
        shown: list[tuple[Image.Image, int]] = []
        for index, image in enumerate(self._frames):
            start = round(index * self._stride * self._delay)
            if not shown or start - shown[-1][1] >= _MIN_DELAY:
                shown.append((image, start))
        ends = [*(start for _, start in shown[1:]), round(self._seen * self._delay)]
        for (image, start), end in zip(shown, ends, strict=True):
            for time in range(start, max(end, start + 1), _MAX_DELAY):
                yield image, min(max(end - time, _MIN_DELAY), _MAX_DELAY)


def _nudged(image: Image.Image) -> Image.Image:
    """A copy whose colours differ by too little to see."""
    copy = image.copy()
    copy.putpalette([value ^ 1 for value in image.getpalette() or []])
    return copy
