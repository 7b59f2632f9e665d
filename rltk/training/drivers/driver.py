"""What the two drivers share."""

import abc
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Agent
from rltk.envs import EnvSpec
from rltk.envs.monitor import EpisodeSums
from rltk.envs.outcomes import Outcomes
from rltk.errors import not_finite
from rltk.graph import fold_in, make_key, split_key, state_variable
from rltk.graph.types import TensorLike
from rltk.runs.job import Totals


class Driver(abc.ABC):
    """Builds an agent in the default graph, and trains it in a session.

    Attributes:
        step: The int64 variable that counts environment steps.
        policy: The agent's policy.
        policy_variables: The variables that acting needs.
        learner: The agent's learner.
        has_compiled_updates: Whether XLA runs the learner.
        check_stop: Raises once the user has asked to stop. Call it during a long wait.
    """

    check_stop: Callable[[], None]
    has_compiled_updates = False
    max_stops = 1
    _metric_names: list[str]

    def __init__(self, agent: Agent, spec: EnvSpec, num_envs: int, seed: int) -> None:
        self.spec, self.num_envs = spec, num_envs
        self.step = state_variable("step")
        existing = len(tf.global_variables())
        self.policy = agent.make_policy(spec, self.step)
        self.policy_variables = tf.global_variables()[existing:]
        self.learner = agent.make_learner(self.policy, spec, self.step, num_envs)
        self._seed = seed
        # Made outside compiled functions, so that every seed has the same program.
        self._streams = dict(
            zip(("start", "act", "update"), split_key(make_key(seed), 3), strict=True)
        )

    @abc.abstractmethod
    def start(self, session: tf.Session) -> None:
        """Gets ready to `advance`, once the variables are initialised or restored."""

    @abc.abstractmethod
    def advance(self, until: int) -> tuple[int, Totals]:
        """Trains until the step count reaches `until`. Returns the count and the metrics."""

    def advance_through(self, stops: Sequence[int]) -> Iterator[tuple[int, Totals]]:
        """As `Job.advance_through`."""
        return map(self.advance, stops)

    def close(self) -> None:
        """Releases the environments."""
        return None

    def _update_totals(self, values: np.ndarray, start: int, end: int) -> Totals:
        """From each metric's sum over the updates between two steps. Raises if learning broke."""
        sums = dict(zip(self._metric_names, values.tolist(), strict=True))
        updates = self.learner.cadence.updates_by(end) - self.learner.cadence.updates_by(start)
        for name in sorted(sums, key=lambda name: "loss" not in name):
            if not math.isfinite(sums[name]):
                raise not_finite(f"the {name}", start, end, "try a lower --learning_rate")
        return {name: (float(total), updates) for name, total in sums.items()}

    def _key(self, stream: str, index: TensorLike) -> tf.Tensor:
        """A key that depends on the seed and a count alone, so no boundary can change it."""
        return fold_in(self._streams[stream], index)


def episode_totals(count: int, sums: EpisodeSums, outcomes: Outcomes | None = None) -> Totals:
    """The metrics of `count` finished episodes."""
    own = {f"info/{name}": total for name, total in (outcomes.take() if outcomes else {}).items()}
    return own | {
        "episode_return": (float(sums.total_reward), count),
        "episode_length": (float(sums.length), count),
    }
