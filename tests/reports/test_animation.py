"""GIFs keep the game's time."""

import numpy as np
import pytest
from PIL import Image, ImageSequence

from rltk.reports.animation import GifRecorder


def filmed(path, shades, frames_per_second):
    """The shade and the milliseconds of each frame in a GIF of plain grey pictures."""
    recorder = GifRecorder(frames_per_second)
    for shade in shades:
        recorder.add(np.full((2, 2), shade))
    recorder.save(path / "game.gif")
    with Image.open(path / "game.gif") as gif:
        frames = ImageSequence.Iterator(gif)
        return np.array([(x.convert("L").getpixel((0, 0)), x.info["duration"]) for x in frames]).T


@pytest.mark.parametrize(("steps", "rate"), [(90, 30), (90, 15), (90, 60), (90, 125), (1201, 30)])
def test_a_gif_plays_at_the_speed_of_the_game(tmp_path, steps, rate):
    _, delays = filmed(tmp_path, np.arange(steps) % 251, rate)
    assert delays.sum() == pytest.approx(1000 * steps / rate, abs=20)
    assert delays.min() >= 20 and len(delays) > 30


@pytest.mark.parametrize(("steps", "rate"), [(15_000, 15), (3, 0.001), (1, 30)])
def test_a_game_that_stands_still_keeps_its_length(tmp_path, steps, rate):
    shades, delays = filmed(tmp_path, [100] * steps, rate)
    assert delays.sum() == pytest.approx(1000 * steps / rate, abs=10)
    assert np.abs(shades - 100).max() <= 1
