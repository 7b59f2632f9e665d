"""Acting in the real world on Q-values that belong to clusters."""

from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import sampling
from rltk.abstraction.settings import PlanSettings
from rltk.agents import Policy, PolicyStep
from rltk.envs import EnvSpec, placeholders
from rltk.graph import TimeStep, make_key, split_key
from rltk.graph.types import Nest, TensorLike


class AbstractPolicy(Policy):
    """Scores each action by the clusters' Q-values, weighted by a belief about the cluster.

    With `greedy`, it draws nothing: a `sampled` belief is then the posterior, and the best action
    is taken at any `temperature`.

    Args:
        posterior: From a batch of the environment's observations to `[B, K]`.
        q_values: `[K, A]`.
        spec: The environment, whose actions are Discrete.
        settings: The `belief` and the `temperature`.
    """

    exported_extras = ("q_values", "cluster")

    def __init__(
        self,
        posterior: Callable[[Nest], tf.Tensor],
        q_values: np.ndarray,
        spec: EnvSpec,
        settings: PlanSettings,
    ) -> None:
        self._posterior, self._q_values = posterior, q_values.astype(np.float32)
        self._first_action, self._settings = int(getattr(spec.action_space, "start", 0)), settings
        self.act(placeholders(spec.timestep(), None), (), make_key(0))

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        own, (cluster_key, action_key) = self._settings, split_key(key)
        belief = self._posterior(timestep.observation)
        is_drawn = own.belief == "sampled" and not greedy
        if is_drawn:
            cluster = sampling.categorical_from_probs(belief, seed=cluster_key)
        else:
            cluster = sampling.greedy(belief)
        if is_drawn or own.belief == "likeliest":
            belief = tf.one_hot(cluster, len(self._q_values))
        q_values = tf.matmul(belief, self._q_values)
        allowed = sampling.mask_values(q_values, timestep.action_mask)
        if greedy or not own.temperature:
            index = sampling.greedy(allowed)
        else:
            index = sampling.categorical(allowed, temperature=own.temperature, seed=action_key)
        return PolicyStep(
            index + self._first_action, {"q_values": q_values, "cluster": cluster}, ()
        )
