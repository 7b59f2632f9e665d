"""How well clusters match true blocks, from a NumPy `posterior` `[N, K]` and `labels` `[N]`."""

import numpy as np


def perplexity(posterior: np.ndarray) -> np.ndarray:
    """`[N]`: among how many clusters each row is undecided, from 1 to K."""
    return np.exp(-np.sum(posterior * np.log(np.where(posterior > 0, posterior, 1)), -1))


def purity(posterior: np.ndarray, labels: np.ndarray) -> float:
    """The share of all mass that has its cluster's main label."""
    mass, _ = _label_mass(posterior, labels)
    return float(mass.max(1).sum() / mass.sum())


def inverse_purity(posterior: np.ndarray, labels: np.ndarray) -> float:
    """The mean, over labels, of the share of a label's mass in clusters whose main label it is."""
    mass, values = _label_mass(posterior, labels)
    at_home = np.bincount(mass.argmax(1), mass.max(1), len(values))
    return float(np.mean(at_home / mass.sum(0)))


def cluster_labels(posterior: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`[K]`: each cluster's main label."""
    mass, values = _label_mass(posterior, labels)
    return values[mass.argmax(1)]


def label_transitions(
    transitions: np.ndarray, main_labels: np.ndarray, mass: np.ndarray
) -> np.ndarray:
    """`[A, K, K]` summed by the clusters' `main_labels` `[K]`, in order, as `[A, Y, Y]`.

    The clusters that share a label count in proportion to their `mass` `[K]`.
    """
    members = main_labels[:, None] == np.unique(main_labels)
    shares = members * (mass[:, None] + 1e-12)
    return (shares / shares.sum(0)).T @ transitions @ members


def transition_accuracy(
    posterior: np.ndarray,
    action: np.ndarray,
    next_labels: np.ndarray,
    transitions: np.ndarray,
    main_labels: np.ndarray,
) -> float:
    """How often `transitions` `[A, K, K]` predict the next label from the state and the action.

    Give it only rows that did not end. `main_labels` `[K]` come from `cluster_labels`.
    """
    values = np.unique(main_labels)
    by_label, correct = transitions @ (main_labels[:, None] == values), 0
    for index, probs in enumerate(by_label):
        rows = action == index
        correct += np.sum(values[(posterior[rows] @ probs).argmax(1)] == next_labels[rows])
    return float(correct / len(action))


def _label_mass(posterior: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `[K, Y]` mass of each label in each cluster, and the Y labels that occur."""
    values, index = np.unique(labels, return_inverse=True)
    return np.array([np.bincount(index, column, len(values)) for column in posterior.T]), values
