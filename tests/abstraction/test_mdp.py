"""The worlds' exact solutions, planning, partitions and measures."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rltk import abstraction, envs
from rltk.abstraction import TabularMDP

COLUMN_Q = [[7.29, 7.29, 7.29, 8.1], [8.1, 8.1, 7.29, 9], [10, 10, 9.1, 10]]


def mdp_of(world):
    return TabularMDP(world.rewards, world.endings, world.successors)


def solve(mdp):
    return abstraction.value_iteration(mdp, 0.9, tolerance=1e-10)


def every_row(world):
    """The state, action, reward, ending and next state of every move."""
    state, action = np.indices(world.successors.shape).reshape(2, -1)
    return state, action, world.rewards.ravel(), world.endings.ravel(), world.successors.ravel()


def test_column_world_has_three_blocks_and_planning_in_them_is_exact():
    world = envs.Columns()
    assert_allclose(solve(mdp_of(world)), np.take(COLUMN_Q, world.labels, 0))
    blocks = abstraction.refine_partition(mdp_of(world), 0)
    assert blocks.max() == 2
    state, action, reward, ended, reached = every_row(world)
    members = np.eye(3)[blocks]
    moves = abstraction.estimate_transitions(members[state], action, members[reached], ended, 4)
    mdp = abstraction.estimate_mdp(members[state], action, reward, ended, moves)
    assert_allclose(solve(mdp)[blocks[:3]], COLUMN_Q)


@pytest.mark.parametrize(
    ("grid", "pucks", "count"), [(2, 2, 6 + 4), (4, 2, 136), (3, 3, math.comb(9, 3) + 36 + 81)]
)
def test_the_blocks_of_stacking_are_the_arrangements(grid, pucks, count):
    world = envs.Pucks(grid, pucks, f"stack{pucks}")
    blocks = abstraction.refine_partition(mdp_of(world), 0)
    playing = ~world.goals[f"stack{pucks}"]
    assert len(set(blocks[playing])) == len(set(world.labels[playing])) == count


def test_three_pucks_on_the_largest_grid_have_the_papers_936_blocks():
    assert (~envs.Pucks(4, 3, "stack3").goals["stack3"]).sum() == 936


def test_stacking_q_is_gamma_to_the_fewest_further_actions():
    world = envs.Pucks(3, 3, "stack3")
    distance = np.where(world.goals["stack3"], 0, np.inf)
    for _ in range(10):
        distance = np.minimum(distance, 1 + distance[world.successors].min(1))
    assert distance.max() == 4
    assert_allclose(solve(mdp_of(world)), 0.9 ** distance[world.successors])


@pytest.mark.parametrize("seed", range(3))
def test_value_iteration_matches_a_linear_solve(seed):
    rng, gamma, tolerance = np.random.default_rng(seed), 0.9, 1e-3
    moves, endings = rng.dirichlet(np.ones(7), (3, 7)), rng.uniform(0, 0.3, (7, 3))
    mdp = TabularMDP(rng.normal(size=(7, 3)), endings, moves)
    q_values = abstraction.value_iteration(mdp, gamma, tolerance=tolerance)
    rows, best = np.arange(7), q_values.argmax(1)
    going_on = (1 - endings[rows, best, None]) * moves[best, rows]
    exact = np.linalg.solve(np.eye(7) - gamma * going_on, mdp.rewards[rows, best])
    assert_allclose(q_values.max(1), exact, atol=gamma * tolerance / (1 - gamma))


def test_only_true_endings_stop_the_future_whatever_the_reward():
    stay = np.eye(2)[None]
    rows = np.eye(2), np.zeros(2, int), np.array([1.0, 0.1]), np.array([False, True])
    assert_allclose(solve(abstraction.estimate_mdp(*rows, stay)), [[10], [0.1]])


def test_estimates_are_weighted_means_and_untried_actions_end():
    weights = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0]])
    action, reward, ended = np.array([0, 0, 1]), np.array([3.0, 0, 2]), np.array([0, 1, 0], bool)
    moves = abstraction.estimate_transitions(weights, action, np.eye(3)[[1, 2, 0]], ended, 2)
    assert_allclose(moves, np.eye(3)[[[1, 1, 2], [0, 0, 2]]])
    mdp = abstraction.estimate_mdp(weights, action, reward, ended, moves)
    assert_allclose(mdp.rewards, [[2, 0], [0, 2], [0, 0]])
    assert_allclose(mdp.endings, [[1 / 3, 1], [1, 0], [1, 1]])
    logged = np.array([[3.0], [0], [6]])
    assert_allclose(abstraction.mean_q_values(weights, logged), [[2], [4], [0]])


def test_a_plan_for_a_new_goal_is_optimal_in_the_rows_of_another_task():
    world, other = envs.Pucks(3), envs.Pucks(3, task="diagonal2")
    state, action, _, ended, reached = every_row(world)
    members, paid = np.eye(len(world.labels)), world.goals["diagonal2"][reached] * 1.0
    moves = abstraction.estimate_transitions(members[state], action, members[reached], ended, 9)
    mdp = abstraction.estimate_goal_mdp(members[state], action, paid, ended, moves)
    assert_allclose(solve(mdp).max(1), solve(mdp_of(other)).max(1))
    unsure = abstraction.estimate_goal_mdp(members[state], action, 0.98 * paid, ended, moves)
    assert not unsure.rewards.any()


def test_pruning_renormalises_a_copy():
    moves = np.array([[[0.2, 0.2, 0.6], [0, 0, 1], [0.1, 0.3, 0.6]]])
    before = moves.copy()
    pruned = abstraction.prune_transitions(moves, np.array([True, True, False]))
    assert_allclose(pruned, [[[0.5, 0.5, 0], [0.5, 0.5, 0], [0.25, 0.75, 0]]])
    assert_array_equal(moves, before)


def test_blocks_never_span_more_than_epsilon():
    rewards = np.random.default_rng(0).uniform(0, 2, (40, 2))
    blocks = abstraction.refine_partition(
        TabularMDP(rewards, np.ones((40, 2)), np.zeros((40, 2), int))
    )
    spans = [np.ptp(rewards[blocks == block], axis=0).max() for block in set(blocks)]
    assert 0.3 < max(spans) <= 0.5


def test_perplexity_runs_from_one_to_the_number_of_clusters():
    assert_allclose(abstraction.perplexity(np.array([[0.25] * 4, [0, 1, 0, 0]])), [4, 1])


def test_purity_ignores_empty_clusters_and_labels_may_have_gaps():
    labels = np.array([70, 70, 70, -3, 5])
    perfect, single = np.eye(6)[[4, 4, 1, 0, 2]], np.ones((5, 1))
    assert abstraction.purity(perfect, labels) == abstraction.inverse_purity(perfect, labels) == 1
    assert_array_equal(abstraction.cluster_labels(perfect, labels)[[4, 1, 0, 2]], [70, 70, -3, 5])
    assert abstraction.purity(single, labels) == pytest.approx(3 / 5)
    assert abstraction.inverse_purity(single, labels) == pytest.approx(1 / 3)


def test_transition_accuracy_sums_chances_by_label():
    # Cluster 0 is the likeliest next one, but label 9 holds more of the chance.
    moves, labels = np.tile([0.4, 0.3, 0.3], (1, 3, 1)), np.array([4, 9, 9])
    step = np.eye(3), np.zeros(3, int), np.array([9, 9, 4])
    assert abstraction.transition_accuracy(*step, moves, labels) == pytest.approx(2 / 3)
    by_label = abstraction.label_transitions(moves, labels, np.array([1, 5, 0]))
    assert_allclose(by_label, [[[0.4, 0.6]] * 2])
