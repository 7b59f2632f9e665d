"""The DQN agent, with Rainbow's parts as options."""

import tensorflow.compat.v1 as tf

from rltk.agents.standard import StandardAgent
from rltk.agents.value_based.dqn_learner import DQNLearner, WindowLearner
from rltk.agents.value_based.dqn_policy import DQNPolicy
from rltk.envs.spaces import EnvSpec
from rltk.graph.nests import leaves
from rltk.settings import DQNSettings


class DQNAgent(StandardAgent[DQNSettings]):
    """DQN, for Discrete actions."""

    settings_class = DQNSettings

    def make_policy(self, spec: EnvSpec, step: tf.Variable) -> DQNPolicy:
        return DQNPolicy(self.settings, self.network, spec, step)

    def make_learner(
        self, policy: DQNPolicy, spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> DQNLearner:
        settings = self.settings
        has_images = any(part.shape.rank > 1 for part in leaves(spec.timestep().observation))
        needs_windows = settings.history > 1 or settings.n_step > 1 or settings.prioritized
        # For small vectors, storing each observation twice is the faster way.
        learner = WindowLearner if has_images or needs_windows else DQNLearner
        return learner(settings, policy, spec, step, num_envs)
