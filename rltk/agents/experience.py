"""One-step experience, as every agent with replay stores it."""

from typing import Any, NamedTuple

import tensorflow.compat.v1 as tf

from rltk.agents.base import Cadence, Learner
from rltk.envs import EnvSpec
from rltk.graph import Transition
from rltk.graph.types import Nest, TensorLike
from rltk.replay import Replay
from rltk.returns import clip_rewards
from rltk.settings.learning import ReplaySettings


class Experience(NamedTuple):
    """A transition, with the environment's own `action`. `discount` is 0 only at a true end."""

    observation: Nest
    action: Nest
    reward: TensorLike
    discount: TensorLike
    next_observation: Nest
    next_action_mask: TensorLike


class ReplayLearner(Learner):
    """A learner that keeps `Experience` in `replay`. A subclass writes `update`."""

    def __init__(self, settings: ReplaySettings, spec: EnvSpec, num_envs: int) -> None:
        self.settings = settings
        self.cadence = Cadence(settings.train_every, settings.updates_per_train, settings.warmup)
        (observation, _, mask), scalar = spec.timestep(), tf.TensorSpec([], tf.float32)
        self.specs = Experience(observation, spec.action(), scalar, scalar, observation, mask)
        self.replay = self._make_replay(spec, num_envs)

    def observe(self, transitions: Transition) -> tf.Operation:
        return self.replay.add(
            Experience(
                transitions.timestep.observation,
                transitions.action,
                self._reward(transitions),
                tf.where_v2(transitions.terminated, 0.0, self.settings.gamma),
                transitions.next_timestep.observation,
                transitions.next_timestep.action_mask,
            )
        )

    def _make_replay(self, spec: EnvSpec, num_envs: int) -> Any:
        return Replay(self.specs, self.settings.replay_size, num_envs)

    def _reward(self, transitions: Transition) -> tf.Tensor:
        reward = transitions.reward
        return clip_rewards(reward) if self.settings.clip_rewards else reward
