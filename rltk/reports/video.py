"""MP4 videos, encoded by PyAV as their frames arrive."""

import fractions
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rltk.errors import missing_extra
from rltk.files import atomic_file


class VideoRecorder:
    """Takes frames as `GifRecorder` does, and writes H.264, which browsers play."""

    def __init__(self, frames_per_second: float = 30) -> None:
        try:
            import av
        except ImportError:
            raise missing_extra("An MP4 video", "video") from None
        self._bytes, self._frame_type = io.BytesIO(), av.VideoFrame
        self._container = av.open(self._bytes, "w", format="mp4")
        rate = fractions.Fraction(frames_per_second).limit_denominator(1001)
        self._stream: Any = self._container.add_stream("libx264", rate, pix_fmt="yuv420p")
        self._is_sized = False

    def add(self, frame: np.ndarray) -> None:
        """Takes a uint8 `[H, W, 3]` or `[H, W]` picture."""
        pixels = np.asarray(Image.fromarray(np.asarray(frame, np.uint8)).convert("RGB"))
        # The format needs even sides.
        height, width, _ = pixels.shape
        pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        if not self._is_sized:
            (self._stream.height, self._stream.width), self._is_sized = pixels.shape[:2], True
        self._container.mux(self._stream.encode(self._frame_type.from_ndarray(pixels, "rgb24")))

    def save(self, path: Path) -> None:
        """Ends the video, and writes it."""
        self._container.mux(self._stream.encode())
        self._container.close()
        with atomic_file(path) as file:
            file.write(self._bytes.getbuffer())
