"""A swarm as an optimiser of any function within a box."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs import EnvStep, GraphEnv
from rltk.graph import as_key, checked_arguments, split_key
from rltk.graph.types import Seed, TensorLike
from rltk.memory import require_memory
from rltk.planning.priors import UniformPrior
from rltk.planning.search import Rules, Search, best_of
from rltk.planning.settings import SwarmSettings
from rltk.planning.simulators import GraphSimulator
from rltk.swarm.draws import uniform

# Steps range from the whole box down to this share of it, evenly on a log scale.
_SHORTEST_STEP = 1e-4


class Minimum(NamedTuple):
    """The best point `x` `[D]`, its `value`, and the `samples` of the function that were taken."""

    x: tf.Tensor
    value: tf.Tensor
    samples: tf.Tensor


def minimize(
    function: Callable[[tf.Tensor], tf.Tensor],
    low: TensorLike,
    high: TensorLike,
    settings: SwarmSettings | None = None,
    *,
    seed: Seed = None,
    name: str | None = None,
) -> Minimum:
    """Looks for the lowest value of `function` between the NumPy or Python bounds `[D]`.

    `function` maps float32 `[N, D]` to `[N]`. A walker dies where it is not finite, and if all do
    the value is NaN. Of `settings`, the walkers, the budget and the two exponents count.
    """
    with checked_arguments("minimize", name) as check:
        check.floats("low", np.asarray(low, np.float32), "D")
        check.floats("high", np.asarray(high, np.float32), "D")
        low, high = np.asarray(low, np.float32), np.asarray(high, np.float32)
        if not (np.isfinite(high - low) & (low < high)).all():
            raise check.error("high", f"finite and above `low` ({low})", high)
        given = settings or SwarmSettings()
        kept = {key: getattr(given, key) for key in ("walkers", "balance", "dist_coef")}
        settings = SwarmSettings(**kept, rank_by="latest", freeze_best=True)
        require_memory("the swarm", 64 * settings.walkers * low.size, "use fewer walkers")

        def checked(x: tf.Tensor) -> tf.Tensor:
            return check.tensor("function", function(x), str(settings.walkers))

        landscape = _Landscape(checked, low, high)
        simulator, (start_key, key) = GraphSimulator(landscape), split_key(as_key(seed))
        root = simulator.position(*landscape.reset(start_key, settings.walkers))
        search = Search(simulator, settings, UniformPrior(landscape.action_space), Rules())
        walkers, _, samples, _, _ = search.run(root, key, given.budget(), given.budget())
        best = best_of(~walkers.dead, walkers.score)
        value = tf.where_v2(walkers.dead[best], np.nan, -tf.cast(walkers.score[best], tf.float32))
        return Minimum(landscape.point(walkers.position.state[best]), value, samples)


@dataclasses.dataclass
class _Landscape(GraphEnv):
    """A state is a point of the unit cube. An action is a direction, then the step's log length."""

    function: Callable[[tf.Tensor], tf.Tensor]
    low: np.ndarray
    high: np.ndarray

    def __post_init__(self) -> None:
        self.observation_space = spaces.Box(0, 1, self.low.shape)
        self.action_space = spaces.Box(-1, 1, (self.low.size + 1,))

    def point(self, state: tf.Tensor) -> tf.Tensor:
        return tf.minimum(self.low + state * (self.high - self.low), self.high)

    def reset(self, key: tf.Tensor, batch_size: int = 1) -> tuple[tf.Tensor, tf.Tensor]:
        state = tf.reshape(uniform(key, batch_size * self.low.size), [batch_size, self.low.size])
        return state, state

    def step(self, state: tf.Tensor, action: tf.Tensor, key: tf.Tensor) -> EnvStep:
        length = tf.exp((action[:, -1:] + 1) / 2 * math.log(_SHORTEST_STEP))
        moved = tf.clip_by_value(state + length * action[:, :-1], 0, 1)
        value = tf.cast(self.function(self.point(moved)), tf.float32)
        usable = tf.is_finite(value)
        # The dead count in the swarm's statistics, so they take the worst usable value.
        worst = tf.reduce_max(tf.where_v2(usable, value, -np.inf))
        value = tf.where_v2(usable, value, tf.where_v2(tf.is_finite(worst), worst, 0.0))
        return EnvStep(moved, moved, -value, ~usable)
