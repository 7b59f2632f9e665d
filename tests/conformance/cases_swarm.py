import numpy as np

from rltk import swarm
from tests.conformance.harness import Case


def flags(count):
    """Some dead in a batch of 5, and nobody in a batch of 1."""
    return np.arange(count) % 3 == 1


def walkers(rng, batch):
    return {
        "observations": rng.normal(size=(batch, 2)),
        "rewards": rng.normal(size=batch),
        "dead": flags(batch),
    }


def two_swarms(rng, batch):
    return {
        "host_observations": rng.normal(size=(batch, 2)),
        "host_rewards": rng.normal(size=batch),
        "external_observations": rng.normal(size=(3, 2)),
        "external_rewards": rng.normal(size=3),
    }


def rewards_of_two(rng, batch):
    return {
        "host_virtual_rewards": rng.uniform(1, 2, batch),
        "external_virtual_rewards": rng.uniform(1, 2, 3),
        "host_dead": flags(batch),
        "external_dead": flags(3),
    }


def jumps(rng, batch):
    return {
        "walkers": rng.normal(size=(batch, 2)),
        "companions": rng.integers(batch, size=batch),
        "mask": ~flags(batch),
    }


CASES = [
    Case(swarm.relativize, lambda rng, batch: {"x": rng.normal(size=batch)}),
    Case(swarm.draw_companions, lambda rng, batch: {"dead": flags(batch)}, {"count": 4}),
    Case(
        swarm.euclidean_distance,
        lambda rng, batch: {"a": rng.normal(size=(batch, 2)), "b": rng.normal(size=(batch, 2))},
    ),
    Case(
        swarm.distance_score,
        lambda rng, batch: {
            "observations": rng.normal(size=(batch, 2)),
            "companions": rng.integers(batch, size=batch),
        },
    ),
    Case(swarm.virtual_reward, walkers, {"reward_coef": 2.0}),
    Case(
        swarm.clone_decision,
        lambda rng, batch: {"virtual_rewards": rng.uniform(1, 2, batch), "dead": flags(batch)},
    ),
    Case(swarm.iteration, walkers),
    Case(swarm.cross_virtual_reward, two_swarms, {"joint": True}),
    Case(swarm.cross_clone_decision, rewards_of_two),
    Case(swarm.cross_iteration, two_swarms),
    Case(swarm.apply_clone, jumps),
    Case(
        swarm.resize_frame,
        lambda rng, batch: {"frame": rng.integers(256, size=(batch, 4, 6, 3), dtype=np.uint8)},
        {"width": 3, "height": 2, "mode": "L"},
    ),
]
