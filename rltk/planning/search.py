"""The one loop behind every planner: clone, move, and stop in time."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import sampling, swarm
from rltk.agents import Policy
from rltk.graph import TimeStep, fold_in, split_key, where_rows
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.planning.loops import only_if, repeat_while
from rltk.planning.paths import Tree
from rltk.planning.settings import SwarmSettings
from rltk.planning.simulators import Move, Position, Simulator
from rltk.swarm.scores import Distance

# Walkers spread out for this many moves before the first of them clones.
FREE_MOVES = 2


@dataclasses.dataclass(frozen=True)
class Rules:
    """Builders that replace parts of a search.

    Attributes:
        reward: From a `Move` to the `[N]` rewards that walkers gain.
        death: From a `Move` to the bool `[N]` of the walkers that die.
        features: From observations to the `[N, ...]` between which distances are taken.
        repeats: From a key and N to the integer `[N]` steps for which actions are held.
        distance: From two `[N, D]` batches of features to `[N]`.
    """

    reward: Callable[[Move], TensorLike] | None = None
    death: Callable[[Move], TensorLike] | None = None
    features: Callable[[Nest], TensorLike] | None = None
    repeats: Callable[[tf.Tensor, int], TensorLike] | None = None
    distance: Distance = swarm.euclidean_distance


class Walkers(NamedTuple):
    """All that a clone copies, as `[N, ...]`.

    A walker is `finished` at a goal or a time limit. `node` is its last move in the swarm's tree.
    """

    position: Position
    memory: Nest
    total: TensorLike
    score: TensorLike
    depth: TensorLike
    moves: TensorLike
    dead: TensorLike
    finished: TensorLike
    first_action: TensorLike
    node: TensorLike


class Swarm(NamedTuple):
    """A search so far. XLA drops assertions, so `is_finite` says whether its numbers all were."""

    walkers: Walkers
    iteration: TensorLike
    samples: TensorLike
    is_finite: TensorLike
    tree: Tree | None = None


def best_of(candidates: tf.Tensor, *scores: tf.Tensor) -> tf.Tensor:
    """The index of the bool `candidates`' highest score; later `scores` break ties."""
    for score in scores:
        score = tf.where_v2(candidates, tf.cast(score, tf.float64), -np.inf)
        candidates &= score >= tf.reduce_max(score)
    return tf.argmax(tf.cast(candidates, tf.int32), output_type=tf.int32)


@dataclasses.dataclass(frozen=True)
class Search:
    """A search that keeps paths of up to `history` moves, if not 0. Without `cloning`, rollouts."""

    simulator: Simulator
    settings: SwarmSettings
    prior: Policy
    rules: Rules
    history: int = 0
    cloning: bool = True

    def run(
        self, root: Position, key: tf.Tensor, budget: TensorLike, steps_left: TensorLike
    ) -> Swarm:
        """Searches from `root`, of 1 or N rows, with at most `budget` samples.

        The result's tree, if it has one, is pruned.
        """

        def iterate(state: Swarm) -> Swarm:
            clone_key, *move_keys = split_key(fold_in(key, state.iteration), 4)
            state = self._clone(state, clone_key) if self.cloning else state
            return self._move(state, move_keys, budget, steps_left)

        def fill_and_prune(state: Swarm) -> Swarm:
            state = repeat_while(lambda x: goes_on(x) & x.tree.has_room(), iterate, state)
            assert state.tree
            tree, node = state.tree.prune(state.walkers.node, state.walkers.moves)
            return state._replace(walkers=state.walkers._replace(node=node), tree=tree)

        goes_on = functools.partial(self._goes_on, budget)
        state = repeat_while(goes_on, fill_and_prune if self.history else iterate, self.start(root))
        is_finite = tf.reduce_all(tf.is_finite(state.walkers.total))
        return state._replace(is_finite=state.is_finite & is_finite)

    def start(self, root: Position) -> Swarm:
        """The swarm before any move."""
        count, action = self.settings.walkers, self.simulator.spec.action()
        position = map_leaves(lambda x: tf.broadcast_to(x, [count, *x.shape.as_list()[1:]]), root)
        rewards, counts = tf.zeros([count], tf.float64), tf.zeros([count], tf.int32)
        walkers = Walkers(
            position,
            self.prior.initial_state(count),
            total=rewards,
            score=rewards,
            depth=counts,
            moves=counts,
            dead=_is_stuck(position, counts > 0),
            finished=counts > 0,
            first_action=tf.zeros([count, *action.shape.as_list()], action.dtype),
            node=counts,
        )
        tree = Tree.empty(action, self.history, count) if self.history else None
        return Swarm(walkers, tf.constant(0), tf.constant(0), tf.constant(True), tree)

    def _is_frozen(self, iteration: tf.Tensor) -> tf.Tensor:
        count, keeps = self.settings.walkers, self.cloning and self.settings.freeze_best
        return tf.equal(tf.range(count), 0) & (iteration > 0) if keeps else tf.constant(False)

    def _goes_on(self, budget: TensorLike, state: Swarm) -> tf.Tensor:
        walkers, settings = state.walkers, self.settings
        running = ~(walkers.dead | walkers.finished)
        # A frozen walker does not move, but the dead can start again from it.
        can_move = running & (~self._is_frozen(state.iteration) | tf.reduce_any(walkers.dead))
        goes_on = tf.reduce_any(can_move) & (budget - state.samples >= settings.walkers)
        if settings.reward_limit:
            goes_on &= ~tf.reduce_any(~walkers.dead & (walkers.total >= settings.reward_limit))
        # The count of moves matters only if a prior insists on actions that a mask forbids.
        return goes_on & state.is_finite & (state.iteration < budget)

    def _clone(self, state: Swarm, key: tf.Tensor) -> Swarm:
        walkers, count = state.walkers, self.settings.walkers
        nobody = swarm.Cloning(tf.range(count), tf.zeros([count], tf.bool))
        is_due = state.iteration >= FREE_MOVES
        companions, mask = only_if(is_due, lambda: self._choose(walkers, key), nobody)
        is_finite = state.is_finite & (companions[0] >= 0)
        if self.settings.freeze_best:
            frozen, best = self._is_frozen(state.iteration), best_of(~walkers.dead, walkers.score)
            companions, mask = tf.where_v2(frozen, best, companions), mask | frozen
        walkers = swarm.apply_clone(walkers, companions, mask)
        return state._replace(walkers=walkers, is_finite=is_finite)

    def _choose(self, walkers: Walkers, key: tf.Tensor) -> swarm.Cloning:
        settings, rules = self.settings, self.rules
        observation = walkers.position.observation
        if rules.features:
            features = rules.features(observation)
        else:
            features = self.simulator.features(observation, settings.scale_observations)
        companions, mask = swarm.iteration(
            features,
            # Measured from one walker, so float32 keeps small differences between large totals.
            tf.cast(walkers.score - walkers.score[0], tf.float32),
            dead=walkers.dead,
            dist_coef=settings.dist_coef,
            reward_coef=settings.balance,
            distance=rules.distance,
            seed=key,
        )
        # A walker at its goal gives way only to a better one that has also finished.
        score = tf.where_v2(walkers.finished, walkers.score, -np.inf)
        is_beaten = tf.gather(score, companions) > score
        return swarm.Cloning(companions, tf.where_v2(walkers.finished, is_beaten, mask))

    def _move(
        self, state: Swarm, keys: list[tf.Tensor], budget: TensorLike, steps_left: TensorLike
    ) -> Swarm:
        walkers, settings, rules = state.walkers, self.settings, self.rules
        position, count = walkers.position, settings.walkers
        timestep = TimeStep(position.observation, tf.equal(walkers.moves, 0), position.action_mask)
        if position.action_mask is not None:
            # A walker whose game is over may have no legal action, but the prior must find one.
            over = walkers.dead | walkers.finished
            timestep = timestep._replace(action_mask=position.action_mask | over[:, None])
        action, _, memory = self.prior.act(timestep, walkers.memory, keys[0])

        moving = ~(walkers.dead | walkers.finished | self._is_frozen(state.iteration))
        allowed = tf.minimum(steps_left - walkers.depth, (budget - state.samples) // count)
        repeats = self._repeats(keys[1])
        is_single = isinstance(repeats, int) and repeats == 1
        repeats = tf.where_v2(moving, tf.minimum(repeats, allowed), 0)
        move = (self.simulator.step if is_single else self.simulator.advance)(
            position, action, repeats, keys[2]
        )

        reward = tf.cast(rules.reward(move), tf.float64) if rules.reward else move.reward
        reward = tf.where_v2(moving, reward, 0)
        total, depth = walkers.total + reward, walkers.depth + move.steps
        latest = tf.where_v2(moving, reward, walkers.score)
        ended = move.terminated | move.truncated | (depth >= steps_left)
        if self.history:
            # A path must hold every move whose reward it counts.
            ended |= walkers.moves + 1 >= self.history
        dies = moving & ((rules.death or self._dies)(move) | _is_stuck(move.position, ended))
        tree, node = state.tree, walkers.node
        if tree:
            tree, node = tree.grow(action, move.steps, node)
        walkers = Walkers(
            move.position,
            where_rows(moving, memory, walkers.memory),
            total,
            score=total if settings.rank_by == "total" else latest,
            depth=depth,
            moves=walkers.moves + tf.cast(moving, tf.int32),
            dead=walkers.dead | dies,
            finished=walkers.finished | (moving & ended & ~dies),
            first_action=where_rows(
                moving & tf.equal(walkers.moves, 0), action, walkers.first_action
            ),
            node=tf.where_v2(moving, node, walkers.node),
        )
        samples = state.samples + tf.reduce_sum(move.steps)
        return Swarm(walkers, state.iteration + 1, samples, state.is_finite, tree)

    def _repeats(self, key: tf.Tensor) -> TensorLike:
        settings = self.settings
        if self.rules.repeats:
            repeats = self.rules.repeats(key, settings.walkers)
        elif settings.repeat_std:
            noise = sampling.gaussian(tf.zeros([settings.walkers]), 0.0, seed=key)
            repeats = tf.abs(settings.repeat_mean + settings.repeat_std * noise)
        else:
            return max(settings.repeat, int(settings.repeat_mean))
        return tf.maximum(tf.cast(repeats, tf.int32), settings.repeat)

    def _dies(self, move: Move) -> tf.Tensor:
        terminal, dies = self.settings.terminal, move.life_lost
        if terminal != "goal":
            dies |= move.terminated & ~move.won if terminal == "auto" else move.terminated
        return dies | move.penalised if self.settings.penalty_kills else dies


def _is_stuck(position: Position, ended: tf.Tensor) -> tf.Tensor:
    """Whether a game goes on with no legal action."""
    if position.action_mask is None:
        return tf.zeros_like(ended)
    return ~ended & ~tf.reduce_any(position.action_mask, axis=1)
