"""The network that chooses strokes."""

import numpy as np
import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph.fusion import computed_once
from rltk.networks import flatten_nest
from rltk.painting.brushes import COLOUR, Brush

CELLS = 8
_GLIMPSE, _GLIMPSE_SPAN = 12, 0.6


def cells_of(images: tf.Tensor, cells: int = CELLS) -> tf.Tensor:
    """`[B, W, W, C]` as `[B, cells, cells, F]`: the pixels of each cell side by side."""
    size, channels = images.shape.as_list()[2:]
    side = size // cells
    strips = tf.reshape(images, [-1, cells, side, cells, side * channels])
    return tf.reshape(tf.transpose(strips, [0, 1, 3, 2, 4]), [-1, cells, cells, side**2 * channels])


class Actor(snt.Module):
    """From `actor_input` `[B, W, W, C]` to strokes `[B, K, S]` in [0, 1]. 8 must divide W.

    Each stroke picks a place from a coarse map, and takes its shape from a close look at that
    place. It is all matrix products, which a CPU runs far faster than convolutions.

    Args:
        brush: What the strokes are for.
        strokes: K.
        width: Features in each cell of the map.
        name: Name of the module.
    """

    def __init__(self, brush: Brush, strokes: int, width: int = 64, name: str = "actor") -> None:
        super().__init__(name=name)
        self._brush, self._strokes, self._width = brush, strokes, width
        small = snt.initializers.TruncatedNormal(stddev=0.01)
        self._embed = snt.Linear(width, name="embed")
        self._place_bias = snt.Bias(bias_dims=[1, 2], b_init=small, name="place_bias")
        self._across = [snt.Linear(CELLS**2, w_init=small, name=f"across_{i}") for i in range(2)]
        self._within = [snt.Linear(width, name=f"within_{i}") for i in range(2)]
        self._narrow = snt.Linear(16, name="narrow")
        self._overview = snt.nets.MLP([4 * width, strokes * width], name="overview")
        self._attend = snt.Linear(strokes, w_init=small, name="attend")
        self._look = snt.Linear(2 * width, name="look")
        self._decide = snt.nets.MLP([4 * width] * 2, activate_final=True, name="decide")
        self._output = snt.Linear(brush.stroke_size, w_init=small, name="output")

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        canvas, target = inputs[..., :3], inputs[..., 3:6]
        # Late in a painting errors are faint, but call for the same strokes.
        scale = tf.sqrt(tf.reduce_mean(tf.square(target - canvas), [1, 2, 3], keepdims=True) + 1e-4)
        error = (target - canvas) / scale
        strength = tf.sqrt(tf.reduce_mean(tf.square(error), -1, keepdims=True) + 1e-4)
        planes = computed_once(tf.concat([2 * target - 1, error, strength, inputs[..., 9:]], -1))
        cells = self._map(planes, inputs[..., 6:9], scale)

        overview = self._overview(flatten_nest(tf.nn.relu(_each(self._narrow, cells))))
        overview = tf.reshape(overview, [-1, self._strokes, self._width])
        attention = tf.nn.softmax(
            tf.transpose(_each(self._attend, cells), [0, 2, 1]) + self._habits()
        )
        centres = (np.indices((CELLS, CELLS), np.float32).reshape(2, -1).T + 0.5) / CELLS
        place = tf.tensordot(attention, centres, 1)
        glimpse = _glimpse(planes, tf.stop_gradient(place))
        seen = tf.nn.relu(
            _each(
                self._look,
                tf.reshape(glimpse, [-1, self._strokes, glimpse.shape[2:].num_elements()]),
            )
        )
        features = tf.concat([seen, tf.matmul(attention, cells), overview], -1)

        middle = slice(_GLIMPSE // 2 - 1, _GLIMPSE // 2 + 1)
        colour = 0.5 + 0.48 * tf.reduce_mean(glimpse[:, :, middle, middle, :3], [2, 3])
        # A stroke starts out at its place, in the colour that the target has there.
        uses = np.stack([self._brush.named(x) for x in ("row", "column", *COLOUR)]).astype("f4")
        start = tf.concat([place, colour], -1)
        logits = tf.tensordot(tf.log(start / (1 - start)), uses, 1) + self._spread()
        return tf.sigmoid(logits + _each(self._output, _each(self._decide, features)))

    def _map(self, planes: tf.Tensor, extras: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        """`[B, cells, width]`."""
        side = planes.shape.as_list()[1] // CELLS
        extras = extras[:, ::side, ::side]
        extras = tf.concat([extras, tf.zeros_like(extras[..., :1]) + tf.log(scale) / 2 + 1], -1)
        cells = _each(self._embed, computed_once(tf.concat([cells_of(planes), 2 * extras], -1)))
        cells = tf.nn.relu(self._place_bias(tf.reshape(cells, [-1, CELLS**2, self._width])))
        for across, within in zip(self._across, self._within, strict=True):
            others = tf.transpose(_each(across, tf.transpose(cells, [0, 2, 1])), [0, 2, 1])
            cells += tf.nn.relu(_each(within, cells + others))
        return cells

    def _habits(self) -> np.ndarray:
        """`[K, cells]` logits that send strokes to different parts, until learning says more."""
        angles = 2 * np.pi * np.arange(self._strokes) / self._strokes
        offsets = np.indices((CELLS, CELLS)).reshape(2, -1) / (CELLS - 1) - 0.5
        return (2 * np.stack([np.sin(angles), np.cos(angles)], 1) @ offsets).astype(np.float32)

    def _spread(self) -> np.ndarray:
        """`[S]` logits that part a stroke's points, since a shape of no area has no gradient."""
        logits = self._brush.named("opacity").astype(np.float32) - self._brush.named("width")
        for axis, wave in (("row", np.sin), ("column", np.cos)):
            if (count := self._brush.named(axis).sum()) > 1:
                turns = np.arange(count) / count + 1 / 8
                logits[self._brush.named(axis)] = wave(2 * np.pi * turns) / 2
        return logits


def _each(layer: snt.Module, x: tf.Tensor) -> tf.Tensor:
    """`layer` on the last axis. With more than two axes, its gradient is a matrix for each row."""
    *leading, width = x.shape.as_list()[1:]
    rows = layer(tf.reshape(x, [-1, width]))
    return tf.reshape(rows, [-1, *leading, rows.shape.as_list()[1]])


def _glimpse(planes: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
    """`[B, K, G, G, C]`: `planes` `[B, W, W, C]`, resampled about each `place` `[B, K, 2]`."""
    size, channels = planes.shape.as_list()[2:]
    strokes, pitch = place.shape.as_list()[1], max(_GLIMPSE_SPAN / _GLIMPSE, 1 / size)
    samples = place[..., None] + (np.arange(_GLIMPSE) - (_GLIMPSE - 1) / 2) * pitch
    weights = tf.nn.relu(1 - tf.abs(samples[..., None] - (np.arange(size) + 0.5) / size) / pitch)
    weights /= tf.maximum(tf.reduce_sum(weights, -1, keepdims=True), 1)
    down, across = tf.unstack(weights, axis=2)
    rows = tf.matmul(
        tf.reshape(down, [-1, strokes * _GLIMPSE, size]),
        tf.reshape(tf.transpose(planes, [0, 1, 3, 2]), [-1, size, channels * size]),
    )
    both = tf.matmul(
        across, tf.reshape(rows, [-1, strokes, _GLIMPSE * channels, size]), False, True
    )
    return tf.reshape(both, [-1, strokes, _GLIMPSE, _GLIMPSE, channels])
