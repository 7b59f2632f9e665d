"""Pixel control (Jaderberg et al., 2017): an auxiliary task that pays for changing the image."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, LossOutput, best_effort_shape, checked_arguments
from rltk.graph.indexing import max_or_nan, pick
from rltk.graph.shapes import require_rows
from rltk.graph.types import TensorLike
from rltk.losses.temporal import td_loss
from rltk.returns.rollout import Rollout, checked_truncation

_FRAMES = "frames B H W ..."


class PixelControlExtra(NamedTuple):
    """The `spatial_loss` and the `pseudo_rewards` of each cell, `[T, B, rows, columns]`."""

    spatial_loss: tf.Tensor
    pseudo_rewards: tf.Tensor


def pixel_control_rewards(
    observations: TensorLike, cell_size: int, *, name: str | None = None
) -> tf.Tensor:
    """The mean absolute change between frames, in each square cell of `cell_size` pixels a side.

    `observations` are floats, `[T + 1, B, H, W, ...]`, with any channels last. Returns a bare
    `[T, B, H // cell_size, W // cell_size]`; pixels beyond the last whole cell are left out.
    """
    with checked_arguments("pixel_control_rewards", name, widen=True) as check:
        observations = check.floats("observations", observations, _FRAMES)
        return check.narrow(_cell_changes(check, observations, cell_size))


def pixel_control(
    observations: TensorLike,
    actions: TensorLike,
    q: TensorLike,
    cell_size: int,
    discounts: TensorLike,
    scale: TensorLike = 1.0,
    crop_height: tuple[int | None, int | None] = (None, None),
    crop_width: tuple[int | None, int | None] = (None, None),
    *,
    truncated: TensorLike = None,
    final_values: TensorLike = None,
    name: str | None = None,
) -> LossOutput:
    """Multi-step Q-learning of the `pixel_control_rewards` of every cell.

    Args:
        observations: Floats, `[T + 1, B, H, W, ...]`. Each reward compares two neighbouring frames,
            even if a reset lies between them.
        actions: Integer `[T, B]`.
        q: `[T + 1, B, rows, columns, A]`; the only argument that gets a gradient.
        cell_size: The side of a cell, in pixels.
        discounts: Gamma as a scalar, or `[T, B]` of gamma times (1 - terminated).
        scale: What to multiply the observations by, such as 1 / 255.
        crop_height: The start and stop of the slice of pixel rows to use.
        crop_width: The same for pixel columns.
        truncated: Bool `[T, B]`; whether a time limit ended the episode with this step.
        final_values: `[T, B, rows, columns]` best values of the episode's final observation, read
            only where `truncated`. Give both or neither.
        name: Name scope.

    Returns:
        The `[T, B]` loss, summed over cells, and a `PixelControlExtra`.
    """
    with checked_arguments("pixel_control", name, widen=True) as check:
        observations = check.floats("observations", observations, _FRAMES)
        observations = require_rows(check, "observations", observations, least=2)
        observations = observations[:, :, slice(*crop_height), slice(*crop_width)]
        observations *= check.floats("scale", scale, "")
        rewards = _cell_changes(check, observations, cell_size)
        rewards = check.floats("observations", rewards, "T B rows columns")
        q = check.floats("q", q, "frames B rows columns A")

        def in_every_cell(steps: tf.Tensor) -> tf.Tensor:
            return tf.broadcast_to(steps[..., None, None], tf.shape(rewards))

        actions = in_every_cell(check.integers("actions", actions, "T B"))
        discounts = in_every_cell(check.scalar_or("discounts", discounts, "T B"))
        if truncated is not None:
            truncated = in_every_cell(check.bools("truncated", truncated, "T B"))
        truncation = checked_truncation(check, truncated, final_values, rewards, "T B rows columns")
        returns = Rollout(rewards, discounts, *truncation).discounted_sums(max_or_nan(q[-1]))
        losses = td_loss(pick(check, "actions", q[:-1], actions), returns, None).loss
        extra = PixelControlExtra(losses, rewards)
        return check.narrow(LossOutput(tf.reduce_sum(losses, [2, 3]), extra))


def _cell_changes(check: ArgumentChecker, observations: tf.Tensor, cell_size: int) -> tf.Tensor:
    changes = tf.abs(observations[1:] - observations[:-1])
    changes = tf.reduce_mean(changes, tf.range(4, tf.rank(changes)))
    steps, batch, height, width = best_effort_shape(changes, 4)
    sides = [side for side in (height, width) if isinstance(side, int)]
    check.integers("cell_size", cell_size, "", minimum=1, maximum=min(sides, default=None))
    rows, columns = height // cell_size, width // cell_size
    whole_cells = changes[:, :, : rows * cell_size, : columns * cell_size]
    cells = tf.reshape(whole_cells, [steps, batch, rows, cell_size, columns, cell_size])
    return tf.reduce_mean(cells, [3, 5])
