"""What the two drivers share."""

import abc
import math
from collections.abc import Callable

import tensorflow.compat.v1 as tf

from rltk.agents import Agent
from rltk.envs import EnvSpec
from rltk.errors import not_finite
from rltk.graph import fold_in, make_key, split_key, state_variable
from rltk.graph.types import TensorLike
from rltk.training.job import Totals


class Driver(abc.ABC):
    """Builds an agent in the default graph, and trains it in a session.

    Attributes:
        step: The int64 variable that counts environment steps.
        policy: The agent's policy.
        policy_variables: The variables that acting needs.
        learner: The agent's learner.
        check_stop: Raises once the user has asked to stop. Call it during a long wait.
    """

    check_stop: Callable[[], None]

    def __init__(self, agent: Agent, spec: EnvSpec, num_envs: int, seed: int) -> None:
        self.spec, self.num_envs = spec, num_envs
        self.step = state_variable("step")
        existing = len(tf.global_variables())
        self.policy = agent.make_policy(spec, self.step)
        self.policy_variables = tf.global_variables()[existing:]
        self.learner = agent.make_learner(self.policy, spec, self.step, num_envs)
        self._seed = seed

    @abc.abstractmethod
    def start(self, session: tf.Session) -> None:
        """Gets ready to `advance`, once the variables are initialised or restored."""

    @abc.abstractmethod
    def advance(self, until: int) -> tuple[int, Totals]:
        """Trains until the step count reaches `until`. Returns the count and the metrics."""

    def close(self) -> None:
        """Releases the environments."""
        return None

    def _key(self, stream: str, index: TensorLike) -> tf.Tensor:
        """A key that depends on the seed and a count alone, so no boundary can change it."""
        streams = ("start", "act", "update")
        return fold_in(split_key(make_key(self._seed), 3)[streams.index(stream)], index)


def check_metrics(totals: Totals, start: int, end: int) -> None:
    """Raises `NotFiniteError` if learning broke down between two steps."""
    for name, (total, _) in sorted(totals.items(), key=lambda item: "loss" not in item[0]):
        if not math.isfinite(total):
            raise not_finite(f"the {name}", start, end, "try a lower --learning_rate")


NO_ACTION = "the policy had no action to take, because the network gave NaN or a mask allowed none"
