"""Small MDPs as NumPy tables: estimating them from rows, and planning in them.

`weights` `[N, K]` share each row among the clusters: a posterior, or its one-hot likeliest.
"""

from typing import NamedTuple

import numpy as np

# A soft count under this is rounding, not evidence that an action was tried.
_LEAST_COUNT = 1e-3


class TabularMDP(NamedTuple):
    """K states and A actions.

    Attributes:
        rewards: `[K, A]`.
        endings: `[K, A]`: the probability that the step is terminal.
        transitions: `[A, K, K]` probabilities of the next state if it is not; or, for a
            deterministic world, integer `[K, A]` next states.
    """

    rewards: np.ndarray
    endings: np.ndarray
    transitions: np.ndarray

    def expected(self, values: np.ndarray) -> np.ndarray:
        """`[K, A, V]`: the mean of the next state's `values` `[K, V]`, with 0 after an ending."""
        if self.transitions.ndim == 2:
            reached = values[self.transitions]
        else:
            reached = (self.transitions @ values).swapaxes(0, 1)
        return (1.0 - self.endings)[..., None] * reached


def value_iteration(
    mdp: TabularMDP, gamma: float = 0.9, *, tolerance: float = 1e-3, max_sweeps: int = 1000
) -> np.ndarray:
    """The `[K, A]` optimal Q-values, once no sweep changes one by `tolerance`."""
    q_values = np.zeros(mdp.rewards.shape)
    for _ in range(max_sweeps):
        before = q_values
        q_values = mdp.rewards + gamma * mdp.expected(before.max(1, keepdims=True))[..., 0]
        if np.abs(q_values - before).max() < tolerance:
            break
    return q_values


def estimate_mdp(
    weights: np.ndarray,
    action: np.ndarray,
    reward: np.ndarray,
    terminated: np.ndarray,
    transitions: np.ndarray,
) -> TabularMDP:
    """Mean rewards and endings for `transitions` `[A, K, K]`. An untried action pays 0 and ends."""
    taken = np.eye(len(transitions))[action]
    rewards = _means(weights, taken, reward[:, None], 0)
    return TabularMDP(rewards, _means(weights, taken, terminated[:, None], 1), transitions)


def estimate_goal_mdp(
    weights: np.ndarray,
    action: np.ndarray,
    goal_reward: np.ndarray,
    terminated: np.ndarray,
    transitions: np.ndarray,
    *,
    threshold: float = 0.99,
) -> TabularMDP:
    """The MDP of a new goal, which ends where `goal_reward` `[N]` is above 0.

    Mean rewards under `threshold` become 0. Rows that `terminated` for another reason say nothing
    of what follows, so an action that has only those also ends.
    """
    taken, done = np.eye(len(transitions))[action], goal_reward > 0
    rewards = _means(weights, taken, goal_reward[:, None], 0)
    endings = _means(weights, taken * (done | ~terminated)[:, None], done[:, None], 1)
    return TabularMDP(np.where(rewards < threshold, 0, rewards), endings, transitions)


def estimate_transitions(
    weights: np.ndarray,
    action: np.ndarray,
    next_weights: np.ndarray,
    terminated: np.ndarray,
    num_actions: int,
) -> np.ndarray:
    """`[A, K, K]` from the rows that did not end. An untried action stays where it is."""
    parts = [(action == index) & ~terminated for index in range(num_actions)]
    counts = np.array([weights[rows].T @ next_weights[rows] for rows in parts], np.float64)
    return _normalized(counts, _LEAST_COUNT, np.eye(weights.shape[1]))


def mean_q_values(weights: np.ndarray, q_values: np.ndarray) -> np.ndarray:
    """Each cluster's mean of the logged `q_values` `[N, A]`; 0 if it is empty."""
    return _means(weights, np.ones_like(q_values), q_values, 0)


def prune_transitions(transitions: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """A copy of `[A, K, K]` that enters only the `kept` `[K]` clusters. Its rows still sum to 1."""
    if not kept.any():
        raise ValueError("prune_transitions: `kept` must keep a cluster")
    return _normalized(transitions * kept, 0, kept / kept.sum())


def _means(weights: np.ndarray, counted: np.ndarray, values: np.ndarray, empty: int) -> np.ndarray:
    counts, totals = weights.T @ counted, weights.T @ (counted * values)
    return np.where(counts > _LEAST_COUNT, totals / np.maximum(counts, _LEAST_COUNT), empty)


def _normalized(counts: np.ndarray, least: float, fallback: np.ndarray) -> np.ndarray:
    totals = counts.sum(-1, keepdims=True)
    return np.where(totals > least, counts / np.where(totals > least, totals, 1), fallback)
