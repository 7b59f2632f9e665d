"""Operators between two swarms of any sizes: a host of N walkers, and an external one of M."""

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, as_key, checked_arguments, split_key
from rltk.graph.types import Seed, TensorLike
from rltk.swarm.cloning import EPS, Cloning, dead_flags, decide
from rltk.swarm.draws import draw_companions
from rltk.swarm.scores import (
    Distance,
    Scores,
    combined,
    euclidean_distance,
    measured,
    real_numbers,
    relativized,
    size_of,
    walker_values,
)

Pair = tuple[TensorLike, TensorLike]


def cross_virtual_reward(
    host_observations: TensorLike,
    host_rewards: TensorLike,
    external_observations: TensorLike,
    external_rewards: TensorLike,
    *,
    host_dead: TensorLike = None,
    external_dead: TensorLike = None,
    dist_coef: TensorLike = 1.0,
    reward_coef: TensorLike = 1.0,
    joint: bool = False,
    distance: Distance = euclidean_distance,
    seed: Seed = None,
    name: str | None = None,
) -> tuple[Scores, Scores]:
    """The host's and the external `virtual_reward`, with companions among the other's living.

    Each swarm is relativized alone, so one that is better by a constant looks no better. With
    `joint`, both are relativized together.
    """
    with checked_arguments("cross_virtual_reward", name) as check:
        return _cross_scores(
            check,
            (host_observations, external_observations),
            (host_rewards, external_rewards),
            (host_dead, external_dead),
            (dist_coef, reward_coef),
            joint,
            distance,
            seed,
        )


def cross_clone_decision(
    host_virtual_rewards: TensorLike,
    external_virtual_rewards: TensorLike,
    *,
    host_dead: TensorLike = None,
    external_dead: TensorLike = None,
    eps: TensorLike = EPS,
    seed: Seed = None,
    name: str | None = None,
) -> Cloning:
    """`clone_decision` for host walkers `[N]` whose companions are living external ones `[M]`."""
    with checked_arguments("cross_clone_decision", name) as check:
        own = real_numbers(check, "host_virtual_rewards", host_virtual_rewards, "N")
        offered = walker_values(check, "external_virtual_rewards", external_virtual_rewards, "M")
        dead = _both_dead_flags(check, (host_dead, external_dead), (own, offered))
        return decide(check, own, dead[0], offered, dead[1], eps, seed)


def cross_iteration(
    host_observations: TensorLike,
    host_rewards: TensorLike,
    external_observations: TensorLike,
    external_rewards: TensorLike,
    *,
    host_dead: TensorLike = None,
    external_dead: TensorLike = None,
    dist_coef: TensorLike = 1.0,
    reward_coef: TensorLike = 1.0,
    joint: bool = False,
    distance: Distance = euclidean_distance,
    eps: TensorLike = EPS,
    seed: Seed = None,
    name: str | None = None,
) -> Cloning:
    """`cross_virtual_reward`, then `cross_clone_decision` with fresh companions."""
    with checked_arguments("cross_iteration", name) as check:
        score_key, clone_key = split_key(as_key(seed))
        (own, _), (offered, _) = _cross_scores(
            check,
            (host_observations, external_observations),
            (host_rewards, external_rewards),
            (host_dead, external_dead),
            (dist_coef, reward_coef),
            joint,
            distance,
            score_key,
        )
        dead = _both_dead_flags(check, (host_dead, external_dead), (own, offered))
        return decide(check, own, dead[0], offered, dead[1], eps, clone_key)


def _both_dead_flags(check: ArgumentChecker, dead: Pair, like: Pair) -> Pair:
    return (
        dead_flags(check, "host_dead", dead[0], like[0], "N"),
        dead_flags(check, "external_dead", dead[1], like[1], "M"),
    )


def _cross_scores(
    check: ArgumentChecker,
    observations: Pair,
    rewards: Pair,
    dead: Pair,
    exponents: Pair,
    joint: bool,
    distance: Distance,
    seed: Seed,
) -> tuple[Scores, Scores]:
    rewards = (
        walker_values(check, "host_rewards", rewards[0], "N"),
        walker_values(check, "external_rewards", rewards[1], "M"),
    )
    rows = (
        real_numbers(check, "host_observations", observations[0], "N ..."),
        real_numbers(check, "external_observations", observations[1], "M ..."),
    )
    dead, sizes = _both_dead_flags(check, dead, rewards), list(map(size_of, rewards))
    companions, distances = [], []
    for own, other, key in zip((0, 1), (1, 0), split_key(as_key(seed)), strict=True):
        companions.append(draw_companions(sizes[own], dead=dead[other], seed=key))
        partners = tf.gather(rows[other], companions[own])
        distances.append(measured(check, distance, rows[own], partners, "NM"[own]))

    def normalised(argument: str, parts: list[tf.Tensor]) -> list[tf.Tensor]:
        if joint:
            return tf.split(relativized(check, argument, tf.concat(parts, 0)), sizes)
        return [relativized(check, argument, part) for part in parts]

    spreads, gains = normalised("observations", distances), normalised("rewards", list(rewards))
    host, external = (
        Scores(combined(check, spread, gain, exponents), drawn)
        for spread, gain, drawn in zip(spreads, gains, companions, strict=True)
    )
    return host, external
