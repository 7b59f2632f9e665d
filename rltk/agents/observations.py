"""From an environment's observations to a network's inputs."""

import itertools
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs.spaces import encode_observation, map_space
from rltk.graph.gradients import clip_or_nan
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest
from rltk.networks import RunningMoments
from rltk.settings.learning import LearningSettings

# A value that was constant until now would otherwise be thousands of deviations out.
_MAX_DEVIATIONS = 10.0


class ObservationEncoder:
    """`encode_observation`, then running standardisation if the settings ask for it.

    A policy makes it, so its statistics are saved and exported with the weights.
    """

    def __init__(self, space: spaces.Space, settings: LearningSettings) -> None:
        self._space, self._scale = space, settings.scale_observations
        numbers = itertools.count()

        def moments(part: Any) -> RunningMoments | None:
            if not isinstance(part, spaces.Box) or part.dtype == bool:
                return None
            if (
                settings.normalize_pixels
                if part.dtype == np.uint8
                else settings.normalize_observations
            ):
                return RunningMoments(part.shape, f"observation_moments_{next(numbers)}")
            return None

        self._moments = map_space(moments, space)

    def __call__(self, observation: Nest) -> Nest:
        """A batch of observations as the network takes them."""

        def standardise(value: tf.Tensor, moments: RunningMoments | None) -> tf.Tensor:
            if moments is None:
                return value
            return clip_or_nan(moments.normalize(value), -_MAX_DEVIATIONS, _MAX_DEVIATIONS)

        return map_leaves(standardise, self._encode(observation), self._moments)

    def update(self, observation: Nest) -> tf.Operation:
        """Adds a batch of observations to the statistics."""
        updates = map_leaves(RunningMoments.update, self._moments, self._encode(observation))
        return tf.group(leaves(updates))

    def _encode(self, observation: Nest) -> Nest:
        return encode_observation(self._space, observation, self._scale)
