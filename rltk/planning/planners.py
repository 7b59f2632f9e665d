"""Fractal Monte Carlo, Swarm Wave and random shooting: three readings of one search."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import Policy
from rltk.graph import ArgumentChecker, as_key, checked_arguments, fold_in, split_key
from rltk.graph.fusion import compiled
from rltk.graph.nests import leaves, map_leaves, pack_leaves
from rltk.graph.types import Nest, Seed, TensorLike
from rltk.memory import require_memory
from rltk.planning.loops import repeat_while
from rltk.planning.priors import PersistentPrior, UniformPrior, require_plannable
from rltk.planning.search import Rules, Search, Swarm, Walkers, best_of
from rltk.planning.settings import SwarmSettings
from rltk.planning.simulators import Position, Simulator
from rltk.swarm.draws import uniform

_NO_LIMIT = 2**31 - 1
# A move holds the walkers before and after cloning and stepping, and their features.
_COPIES = 8


class Decision(NamedTuple):
    """One action, and what the search learnt on the way.

    Attributes:
        action: The environment's own action, without a batch axis.
        shares: float32 `[A]`, each first action's share of the vote; `None` for Box actions.
        best_rewards: float64 `[A]`, the best total reward of the voters for each first action, or
            -inf; `None` for Box actions.
        samples: The simulator steps taken.
        depth: The voters' mean number of steps from the root.
        is_finite: False if a reward, or a distance between walkers, was NaN or infinite.
    """

    action: tf.Tensor
    shares: tf.Tensor | None
    best_rewards: tf.Tensor | None
    samples: tf.Tensor
    depth: tf.Tensor
    is_finite: tf.Tensor


class Path(NamedTuple):
    """The moves of the best walker.

    Attributes:
        actions: `[L, ...]`, padded with zeros.
        repeats: int32 `[L]`, the steps for which each action is held; 0 in the padding.
        reward: Its total reward, float64.
        dead: Whether it died, as did the whole swarm.
        samples: The simulator steps that the whole swarm took.
        is_finite: False if a reward, or a distance between walkers, was NaN or infinite.
    """

    actions: tf.Tensor
    repeats: tf.Tensor
    reward: tf.Tensor
    dead: tf.Tensor
    samples: tf.Tensor
    is_finite: tf.Tensor


class Planner:
    """Builds searches of `simulator`. Each starts from `root`, a `Position` with one row.

    Args:
        simulator: In the graph or on the host.
        settings: The size and rules of a search.
        prior: Proposes the walkers' actions; uniform by default. Its memory starts empty in each
            search.
        rules: Replace the reward, death, features, repeats or distance.
        jit_compile: Whether each search is one XLA computation; by default, if it can be.
    """

    def __init__(
        self,
        simulator: Simulator,
        settings: SwarmSettings | None = None,
        *,
        prior: Policy | None = None,
        rules: Rules | None = None,
        jit_compile: bool | None = None,
    ) -> None:
        self._space = simulator.spec.action_space
        require_plannable(self._space)
        if jit_compile and not simulator.compiles:
            raise ValueError(f"Planner: XLA cannot compile a {type(simulator).__name__}")
        self._simulator, self._settings = simulator, settings or SwarmSettings()
        self._jit_compile = simulator.compiles if jit_compile is None else jit_compile
        prior = prior or UniformPrior(self._space, self._settings.action_spread)
        if persistence := self._settings.action_persistence:
            prior = PersistentPrior(prior, simulator.spec, persistence)
        self._search = Search(simulator, self._settings, prior, rules or Rules())

    def fmc(
        self,
        root: Position,
        *,
        steps_left: TensorLike = _NO_LIMIT,
        seed: Seed = None,
        name: str | None = None,
    ) -> Decision:
        """Fractal Monte Carlo: the first action that most living walkers hold, or their mean.

        If all die, those that lasted longest vote. `steps_left` is the game's time limit from here.
        """

        def plan(root: Position, key: tf.Tensor, steps_left: tf.Tensor) -> Decision:
            search_key, vote_key = split_key(key)
            state = self._search.run(root, search_key, self._settings.budget(), steps_left)
            dead, depth = state.walkers.dead, state.walkers.depth
            voters = tf.where_v2(tf.reduce_all(dead), depth >= tf.reduce_max(depth), ~dead)
            return self._vote(state, voters, vote_key)

        with checked_arguments("fmc", name) as check:
            return self._build(check, plan, root, steps_left, seed)

    def shooting(
        self,
        root: Position,
        *,
        steps_left: TensorLike = _NO_LIMIT,
        seed: Seed = None,
        name: str | None = None,
    ) -> Decision:
        """The baseline: the first action of the best of many rollouts of `horizon` steps.

        Samples that early deaths save go to further rollouts, so it spends `fmc`'s budget.
        """
        search, settings = dataclasses.replace(self._search, cloning=False), self._settings

        def plan(root: Position, key: tf.Tensor, steps_left: tf.Tensor) -> Decision:
            budget, depth = settings.budget(), tf.minimum(steps_left, settings.horizon)

            def goes_on(best: Swarm) -> tf.Tensor:
                is_stuck = (best.iteration > 0) & tf.equal(best.samples, 0)
                has_room = budget - best.samples >= settings.walkers * settings.repeat
                return has_room & best.is_finite & ~is_stuck

            def shoot(best: Swarm) -> Swarm:
                new = search.run(root, fold_in(key, best.iteration), budget - best.samples, depth)
                both = map_leaves(lambda *rows: tf.concat(rows, 0), best.walkers, new.walkers)
                moved = both.moves > 0
                index = best_of(moved, both.finished, both.score, ~both.dead, both.depth)
                samples = best.samples + new.samples
                return Swarm(_pick(both, index), best.iteration + 1, samples, new.is_finite)

            start = search.start(root)
            best = repeat_while(goes_on, shoot, start._replace(walkers=_pick(start.walkers, 0)))
            return self._vote(best, tf.constant([True]), key)

        with checked_arguments("shooting", name) as check:
            return self._build(check, plan, root, steps_left, seed)

    def wave(
        self,
        root: Position,
        max_steps: int,
        *,
        steps_left: TensorLike = _NO_LIMIT,
        seed: Seed = None,
        name: str | None = None,
    ) -> Path:
        """Swarm Wave: one search of up to `max_steps` steps, for deterministic simulators.

        The path is that of the best-rewarded walker, among the living if there are any.
        """
        # A mask can cut any move short. The end of the budget gets one extra.
        shortest = 1 if self._simulator.spec.masked else self._settings.repeat
        search = dataclasses.replace(self._search, history=math.ceil(max_steps / shortest) + 1)

        def plan(root: Position, key: tf.Tensor, steps_left: tf.Tensor) -> Path:
            budget = self._settings.budget(max_steps)
            walkers, _, samples, is_finite, tree = search.run(
                root, key, budget, tf.minimum(steps_left, max_steps)
            )
            index = best_of(walkers.moves > 0, ~walkers.dead, walkers.score, -walkers.depth)
            best = map_leaves(lambda field: tf.gather(field, index), walkers)
            assert tree
            actions, repeats = (tf.gather(x[: search.history], index, axis=1) for x in tree[:2])
            return Path(actions, repeats, best.total, best.dead, samples, is_finite)

        with checked_arguments("wave", name) as check:
            check.integers("max_steps", max_steps, "", minimum=1)
            return self._build(check, plan, root, steps_left, seed, search.history)

    def _build(
        self,
        check: ArgumentChecker,
        plan: Callable[[Position, tf.Tensor, tf.Tensor], Any],
        root: Position,
        steps_left: TensorLike,
        seed: Seed,
        history: int = 1,
    ) -> Any:
        specs = self._simulator.position_specs
        move_bytes = _bytes(self._simulator.spec.action()) + 8
        size = _COPIES * self._settings.walkers * (_bytes(specs) + history * move_bytes)
        require_memory("the swarm", size, "use fewer --walkers")
        if (root.action_mask is None) != (specs.action_mask is None):
            expected = "None" if specs.action_mask is None else "given"
            raise check.error("root.action_mask", expected, root.action_mask)
        rows = map(functools.partial(_one_row, check), leaves(specs), leaves(root))
        steps_left = tf.cast(check.integers("steps_left", steps_left, "", minimum=1), tf.int32)
        if self._jit_compile:
            plan = compiled(plan)
        return plan(pack_leaves(specs, rows), as_key(seed), steps_left)

    def _vote(self, state: Swarm, voters: tf.Tensor, key: tf.Tensor) -> Decision:
        walkers, space = state.walkers, self._space
        first, weights = walkers.first_action, tf.cast(voters, tf.float32)
        weights /= tf.reduce_sum(weights)
        depth = tf.reduce_sum(weights * tf.cast(walkers.depth, tf.float32))
        if not isinstance(space, spaces.Discrete):
            # Rounding could carry a mean just past the actions, and so past their bounds.
            low, high = tf.reduce_min(first, axis=0), tf.reduce_max(first, axis=0)
            action = tf.clip_by_value(tf.tensordot(weights, first, 1), low, high)
            return Decision(action, None, None, state.samples, depth, state.is_finite)
        actions = tf.range(int(space.n)) + int(space.start)
        votes = voters & tf.equal(actions[:, None], first)
        counts = tf.reduce_sum(tf.cast(votes, tf.float32), axis=1)
        rewards = tf.reduce_max(tf.where_v2(votes, walkers.total, -np.inf), axis=1)
        winner = best_of(counts > 0, counts, rewards, uniform(key, int(space.n)))
        shares = counts / tf.reduce_sum(counts)
        action = winner + int(space.start)
        return Decision(action, shares, rewards, state.samples, depth, state.is_finite)


def _one_row(check: ArgumentChecker, spec: tf.TensorSpec, value: TensorLike) -> tf.Tensor:
    shape = [1, *spec.shape.as_list()]
    row = check.tensor("root", value, " ".join(map(str, shape)))
    return tf.ensure_shape(tf.cast(row, spec.dtype), shape)


def _pick(walkers: Walkers, index: TensorLike) -> Walkers:
    return map_leaves(lambda field: tf.gather(field, index)[None], walkers)


def _bytes(specs: Nest) -> int:
    return sum(spec.dtype.size * spec.shape.num_elements() for spec in leaves(specs))
