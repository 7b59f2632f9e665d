import collections
import inspect

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk import swarm
from rltk.graph import split_key

KEY = [1, 2]
MANY = 20_000


@pytest.mark.parametrize("dead", [None, [False] * 9, [True] * 9])
def test_companions_are_a_permutation_unless_only_some_are_dead(dead):
    companions = swarm.draw_companions(9, dead=dead, seed=KEY).numpy().tolist()
    assert companions != sorted(companions) == list(range(9))


def test_every_permutation_is_as_likely(session):
    companions = swarm.draw_companions(3, seed=1)
    counts = collections.Counter(tuple(session.run(companions)) for _ in range(900))
    assert len(counts) == 6 and all(110 < count < 190 for count in counts.values())


def test_companions_are_drawn_evenly_from_the_living():
    dead = np.array([True, False, True, True, False, False, True])
    companions = swarm.draw_companions(MANY, dead=dead, seed=KEY)
    shares = np.bincount(companions, minlength=7) / MANY
    np.testing.assert_allclose(shares, ~dead / 3, rtol=0.04)


def test_the_key_alone_decides_the_draws():
    values = np.linspace(1, 2, 50)
    first, again, other = (swarm.clone_decision(values, seed=key) for key in (KEY, KEY, [1, 3]))
    np.testing.assert_array_equal(first, again)
    assert (first.companions != other.companions).numpy().any()


def test_the_clone_chance_is_the_relative_gain_and_each_walker_draws_its_own():
    levels = np.array([0.5, 1, 1.5, 2])
    values = np.repeat(levels, MANY)
    companions, mask = (part.numpy() for part in swarm.clone_decision(values, seed=KEY))
    chances = [mask[(values == 1) & (values[companions] == level)].mean() for level in levels]
    np.testing.assert_allclose(chances, [0, 0, 0.5, 1], atol=0.02)
    expected = np.clip(levels / levels[:, None] - 1, 0, 1).mean(axis=1)
    np.testing.assert_allclose(mask.reshape(4, MANY).mean(axis=1), expected, atol=0.015)


def test_among_equals_only_the_dead_clone():
    dead = np.arange(100) % 3 == 0
    companions, mask = swarm.clone_decision(np.where(dead, 9.0, 1.0), dead=dead, seed=KEY)
    np.testing.assert_array_equal(mask, dead)
    assert not dead[companions].any()


def test_one_survivor_is_copied_to_everybody_and_none_to_nobody():
    names = np.arange(6)
    cloning = swarm.iteration(names, -names, dead=names != 4, seed=KEY)
    np.testing.assert_array_equal(swarm.apply_clone(names, *cloning), [4] * 6)
    assert not swarm.iteration(names, -names, dead=names >= 0, seed=KEY).mask.numpy().any()


@pytest.mark.parametrize("external", [MANY, 7, 3 * MANY])
def test_half_of_the_host_clones_a_swarm_half_as_good_again(external):
    cloning = swarm.cross_clone_decision(np.ones(MANY), np.full(external, 1.5), seed=KEY)
    assert cloning.mask.numpy().mean() == pytest.approx(0.5, abs=0.015)
    assert np.max(cloning.companions) == pytest.approx(external - 1, rel=1e-3)


def test_the_dead_of_the_host_clone_the_living_of_the_external_swarm():
    host_dead, external_dead = [True, False, True, False], [True, True, False]
    cloning = swarm.cross_iteration(
        np.zeros(4),
        np.ones(4),
        np.zeros(3),
        np.ones(3),
        host_dead=host_dead,
        external_dead=external_dead,
        seed=KEY,
    )
    copied = swarm.apply_clone(np.arange(4), *cloning, source=np.array([10, 11, 12]))
    np.testing.assert_array_equal(copied, [12, 1, 12, 3])


def test_iterations_favour_the_well_rewarded():
    rewards = np.arange(1000.0)
    after = swarm.apply_clone(rewards, *swarm.iteration(rewards, rewards, dist_coef=0, seed=KEY))
    assert np.all(after >= rewards) and np.mean(after) > 600
    cross = swarm.cross_iteration(rewards, rewards, rewards, rewards + 1e6, joint=True, seed=KEY)
    assert np.mean(cross.mask) > 0.8


def test_an_iteration_is_its_two_operators_in_turn():
    points, dead = np.random.default_rng(0).normal(size=(50, 2)), np.arange(50) % 7 == 0
    first, second = split_key(KEY)
    scores = swarm.virtual_reward(points, points[:, 0], dead=dead, seed=first)
    expected = swarm.clone_decision(scores.value, dead=dead, seed=second)
    chained = swarm.iteration(points, points[:, 0], dead=dead, seed=KEY)
    np.testing.assert_array_equal(chained, expected)


def test_every_form_has_the_same_eps():
    forms = swarm.clone_decision, swarm.cross_clone_decision, swarm.iteration, swarm.cross_iteration
    assert {inspect.signature(form).parameters["eps"].default for form in forms} == {1e-3}
    cloning = swarm.cross_clone_decision(np.zeros(MANY), [2.5e-4], seed=KEY)
    assert np.mean(cloning.mask) == pytest.approx(0.25, abs=0.015)


def test_two_walkers_that_clone_each_other_swap_every_field():
    walkers = {
        "state": np.arange(6).reshape(3, 2),
        "dead": np.array([True, False, True]),
        "x": None,
    }
    result = swarm.apply_clone(walkers, [1, 0, 0], [True, True, False])
    np.testing.assert_array_equal(result["state"], [[2, 3], [0, 1], [4, 5]])
    np.testing.assert_array_equal(result["dead"], [False, True, True])
    with pytest.raises(ValueError, match=r"`walkers` must be of shape \[N=3"):
        swarm.apply_clone([tf.zeros(3), tf.zeros(4)], [0, 1, 2], [True] * 3)
