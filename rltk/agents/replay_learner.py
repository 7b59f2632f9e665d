"""What every agent with replay shares: a source of batches, and a learner that takes them."""

import abc
import copy
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Self, TypeVar

import tensorflow.compat.v1 as tf

from rltk.agents.base import Cadence, Learner, Metrics
from rltk.agents.standard import StandardAgent
from rltk.envs import EnvSpec
from rltk.errors import UserError
from rltk.graph import Transition, split_key
from rltk.graph.nests import leaves
from rltk.graph.types import TensorLike
from rltk.replay import FrameSource, HindsightSource, ReplayBatch, ReplaySource, UniformSource
from rltk.replay.sources import needs_frames
from rltk.returns import clip_rewards
from rltk.settings.learning import ReplaySettings

SettingsType = TypeVar("SettingsType", bound=ReplaySettings)


class TDLoss(NamedTuple):
    """The `[N]` `loss`, the `[N]` `td_error` whose size sets priorities, and scalar `metrics`.

    The stock learners give the size of the error, without its sign.
    """

    loss: tf.Tensor
    td_error: tf.Tensor
    metrics: Mapping[str, tf.Tensor] = MappingProxyType({})


class ReplayLearner(Learner):
    """Trains `policy` on batches from `source`. A subclass writes `learn`."""

    def __init__(
        self, settings: ReplaySettings, policy: Any, source: ReplaySource, step: tf.Variable
    ) -> None:
        self.settings, self.policy, self.source, self.step = settings, policy, source, step
        self.cadence = Cadence(settings.train_every, settings.updates_per_train, settings.warmup)

    @property
    def replay(self) -> Any:
        """The source's `buffer`, or `None` if it has none."""
        return getattr(self.source, "buffer", None)

    @abc.abstractmethod
    def learn(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        """Learns from one batch, and gives the source its TD errors. Returns what `update` does."""

    def validation_losses(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        """The mean losses on a batch that is not learned from. It changes no variable."""
        return {}

    def observe(self, transitions: Transition) -> tf.Operation:
        if self.settings.clip_rewards:
            transitions = transitions._replace(reward=clip_rewards(transitions.reward))
        return self.source.add(transitions)

    def update(self, key: TensorLike) -> Metrics:
        sample_key, learn_key = split_key(key)
        return self.learn(self.source.sample(sample_key), learn_key)

    def switch_actor(self, actor: TensorLike) -> tf.Operation:
        return self.source.switch_actor(actor)


class ReplayAgent(StandardAgent[SettingsType]):
    """An agent whose `learner_class` is a `ReplayLearner`, on the source from `make_source`."""

    actors: int = 1
    """How many Ray actors send it blocks."""
    reads_action_masks: bool = False
    """Whether its learner needs a batch's `action_mask`, which plain replay does not keep."""

    def for_actors(self, actors: int) -> Self:
        agent = copy.copy(self)
        agent.actors = actors
        return agent

    def make_source(self, spec: EnvSpec, step: tf.Variable, num_envs: int) -> ReplaySource:
        """Builds the replay that the settings ask for."""
        settings = self.settings
        if settings.hindsight != "none":
            return self._make_hindsight_source(spec, step, num_envs)
        has_images = any(part.shape.rank > 1 for part in leaves(spec.timestep().observation))
        reads_masks = self.reads_action_masks or settings.needs_action_masks()
        if (
            needs_frames(settings)
            or (has_images and getattr(settings, "frame_replay", True))
            or (spec.masked and reads_masks)
        ):
            return FrameSource(settings, spec.transition(), num_envs, step, self.actors)
        # For small vectors, storing each observation twice is the faster way.
        return UniformSource(settings, spec.transition(), num_envs)

    def make_learner(self, policy: Any, spec: EnvSpec, step: tf.Variable, num_envs: int) -> Learner:
        return self.learner_on(self.make_source(spec, step, num_envs), policy, step)

    def learner_on(self, source: ReplaySource, policy: Any, step: tf.Variable) -> ReplayLearner:
        """Builds the learner, once `source` is known to suit the settings and the actors."""
        if self.settings.hindsight != "none" and not source.relabels:
            raise UserError(f"{type(self).__name__} makes its own replay, which has no --hindsight")
        if self.actors > source.max_actors:
            raise UserError(
                f"--actors={self.actors}, but the max_actors of this {type(source).__name__} is "
                f"{source.max_actors}, so it could mix their episodes"
            )
        return self.learner_class(self.settings, policy, source, step)

    def _make_hindsight_source(
        self, spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> ReplaySource:
        if not spec.goal_rules:
            raise UserError(
                "--hindsight needs the goal_rules of an EnvSpec; take it from an EnvSource"
            )
        rules = spec.goal_rules()
        return HindsightSource(
            self.settings,
            spec.transition(),
            num_envs,
            step,
            self.actors,
            reward=rules.reward,
            terminated=rules.terminated,
            is_compilable=rules.is_compilable,
        )
