"""A colour picture of one game, for people."""

import numpy as np
from PIL import Image, ImageDraw

from rltk.envs.soccer.pitch import Pitch, SoccerState

_CELL = 40
# Drawn this many times too large, then shrunk, for smooth edges.
_OVERSAMPLING = 3
_SURROUND, _CHALK, _INK = "#1d3b28", "#eef5ee", "#16202a"
_STRIPES = "#3f9b52", "#48a75b"
_LEARNER, _TEAMMATE, _OPPONENT = "#1f5fe0", "#8cc4ff", "#e0392f"
# Each goal has the colour of the team that defends it.
_NETS = "#e9a9a2", "#a9c4ee"


def draw_game(pitch: Pitch, state: SoccerState, view_radius: int | None) -> np.ndarray:
    """uint8 `[H, W, 3]` of an unbatched `state`. Cells out of the learner's view are dimmed."""
    unit = _CELL * _OVERSAMPLING
    image = Image.new("RGB", (pitch.width * unit, pitch.height * unit), _SURROUND)
    pen, line = ImageDraw.Draw(image), unit // 20

    def around(x: float, y: float, radius: float) -> list[float]:
        return [unit * (value + 0.5 + side) for side in (-radius, radius) for value in (x, y)]

    for cell in np.flatnonzero(pitch.walkable):
        x, y, attackers = pitch.x[cell], pitch.y[cell], np.flatnonzero(pitch.goals[:, cell])
        pen.rectangle(around(x, y, 0.5), _NETS[attackers[0]] if attackers.size else _STRIPES[x % 2])
    right, bottom = image.size
    pen.rectangle([unit, 0, right - unit, bottom - 1], outline=_CHALK, width=line)
    pen.line([right / 2, 0, right / 2, bottom], _CHALK, line)
    centre = (pitch.width - 1) / 2, (pitch.height - 1) / 2
    pen.ellipse(around(*centre, pitch.height / 6), outline=_CHALK, width=line)

    shirts = [_LEARNER] + [_TEAMMATE] * (pitch.team_size - 1) + [_OPPONENT] * pitch.team_size
    for cell, shirt in zip(state.cells, shirts, strict=True):
        pen.ellipse(around(pitch.x[cell], pitch.y[cell], 0.4), shirt, _INK, line)
    cell, ahead = state.cells[state.carrier], 0.25 - 0.5 * pitch.teams[state.carrier]
    pen.ellipse(around(pitch.x[cell] + ahead, pitch.y[cell] + 0.22, 0.2), "white", _INK, line)

    picture = np.array(image.reduce(_OVERSAMPLING))
    if view_radius:
        is_seen = pitch.within(view_radius)[state.cells[0]].reshape(pitch.height, pitch.width)
        picture[~is_seen.repeat(_CELL, axis=0).repeat(_CELL, axis=1)] //= 2
    return picture
