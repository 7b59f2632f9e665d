"""Who jumps onto whom, and the jump itself."""

from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, as_key, checked_arguments, split_key, where_rows
from rltk.graph.nests import as_tensors, leaves, map_leaves
from rltk.graph.types import Nest, Seed, TensorLike
from rltk.swarm.draws import companions_for, uniform
from rltk.swarm.scores import (
    Distance,
    checked_virtual_reward,
    euclidean_distance,
    inside,
    real_numbers,
    size_of,
    walker_values,
)

EPS = 1e-3


class Cloning(NamedTuple):
    """Walker i becomes a copy of `companions[i]` where `mask[i]` is set. Both are `[N]`."""

    companions: tf.Tensor
    mask: tf.Tensor


def clone_decision(
    virtual_rewards: TensorLike,
    *,
    dead: TensorLike = None,
    eps: TensorLike = EPS,
    seed: Seed = None,
    name: str | None = None,
) -> Cloning:
    """Each walker clones a random living companion with probability `(V_k - V) / max(V, eps)`.

    The dead always clone, unless nobody lives. `virtual_rewards` and the bool `dead` are `[N]`.
    A virtual reward that is not finite is an error; under XLA every companion is then -1.
    """
    with checked_arguments("clone_decision", name) as check:
        own = real_numbers(check, "virtual_rewards", virtual_rewards, "N")
        dead = dead_flags(check, "dead", dead, own, "N")
        return decide(check, own, dead, own, dead, eps, seed)


def iteration(
    observations: TensorLike,
    rewards: TensorLike,
    *,
    dead: TensorLike = None,
    dist_coef: TensorLike = 1.0,
    reward_coef: TensorLike = 1.0,
    other_reward: TensorLike = 1.0,
    distance: Distance = euclidean_distance,
    eps: TensorLike = EPS,
    seed: Seed = None,
    name: str | None = None,
) -> Cloning:
    """`virtual_reward`, then `clone_decision` with fresh companions."""
    with checked_arguments("iteration", name) as check:
        score_key, clone_key = split_key(as_key(seed))
        companion_key, jump_key = split_key(clone_key)
        rewards = walker_values(check, "rewards", rewards, "N")
        dead = dead_flags(check, "dead", dead, rewards, "N")
        near, offers = companions_for(size_of(rewards), dead, [score_key, companion_key])
        exponents = dist_coef, reward_coef
        own, _ = checked_virtual_reward(
            check, observations, rewards, near, None, exponents, other_reward, distance, None
        )
        return _compare(check, own, dead, own, dead, eps, offers, jump_key)


def apply_clone(
    walkers: Nest,
    companions: TensorLike,
    mask: TensorLike,
    *,
    source: Nest = None,
    name: str | None = None,
) -> Nest:
    """Copies every field of the cloning walkers at once, so two that clone each other swap.

    Args:
        walkers: A nest of `[N, ...]`.
        companions: Integer `[N]`, read only where `mask` is set. One outside the swarm is an error;
            under XLA that walker stays.
        mask: Bool `[N]` of the walkers that clone.
        source: A like nest of `[M, ...]` to copy from; by default `walkers`.
        name: Name scope.
    """
    with checked_arguments("apply_clone", name) as check:
        companions = check.integers("companions", companions, "N")
        mask, walkers = check.bools("mask", mask, "N"), as_tensors(walkers)
        walkers = map_leaves(lambda field: _with_a_row_each(check, field, mask), walkers)
        source = walkers if source is None else as_tensors(source)
        companions = tf.where_v2(mask, companions, tf.zeros_like(companions))
        companions, within = inside(check, companions, leaves(source)[0])
        if source is walkers:
            rows = tf.where_v2(mask & within, companions, tf.range(tf.size(mask)))
            return map_leaves(lambda field: tf.gather(field, rows), walkers)
        copies = map_leaves(lambda field: tf.gather(field, companions), source)
        return where_rows(mask & within, copies, walkers)


def dead_flags(
    check: ArgumentChecker, argument: str, dead: TensorLike, like: tf.Tensor, axis: str
) -> tf.Tensor:
    """The checked flags, or none set."""
    return tf.zeros_like(like, tf.bool) if dead is None else check.bools(argument, dead, axis)


def decide(
    check: ArgumentChecker,
    own: tf.Tensor,
    dead: tf.Tensor,
    offered: tf.Tensor,
    offered_dead: tf.Tensor,
    eps: TensorLike,
    seed: Seed,
) -> Cloning:
    """The clone rule, between virtual rewards `own` `[N]` and `offered` `[M]`."""
    companion_key, jump_key = split_key(as_key(seed))
    (companions,) = companions_for(size_of(own), offered_dead, [companion_key])
    return _compare(check, own, dead, offered, offered_dead, eps, companions, jump_key)


def _compare(
    check: ArgumentChecker,
    own: tf.Tensor,
    dead: tf.Tensor,
    offered: tf.Tensor,
    offered_dead: tf.Tensor,
    eps: TensorLike,
    companions: tf.Tensor,
    jump_key: tf.Tensor,
) -> Cloning:
    eps = check.floats("eps", eps, "", above=0)
    is_finite = tf.reduce_all(tf.is_finite(own)) & tf.reduce_all(tf.is_finite(offered))
    own = check.require("virtual_rewards", own, is_finite, "finite")
    probability = (tf.gather(offered, companions) - own) / tf.maximum(own, eps)
    wanted = dead | (probability > tf.cast(uniform(jump_key, tf.size(own)), own.dtype))
    is_possible = is_finite & ~tf.reduce_all(offered_dead)
    return Cloning(tf.where_v2(is_finite, companions, -1), wanted & is_possible)


def _with_a_row_each(check: ArgumentChecker, field: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    # Fields differ in their other axes, so each has a checker of its own.
    own = ArgumentChecker(check.function)
    own.tensor("mask", mask, "N")
    return own.tensor("walkers", field, "N ...")
