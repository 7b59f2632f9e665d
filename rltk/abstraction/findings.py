"""The abstract MDP of fitted clusters: its plans, its scores on held-out rows, and its files."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rltk import abstraction
from rltk.abstraction.figures import draw_clusters, draw_mdp
from rltk.abstraction.pipeline import Dataset
from rltk.abstraction.problem import Problem
from rltk.abstraction.settings import PlanSettings
from rltk.abstraction.statistics import Histograms, data_histograms
from rltk.data.transitions import Columns
from rltk.envs.spaces import discrete_actions
from rltk.files import atomic_file
from rltk.reports import save_histograms

_BINS = 50
_CLUSTERS_PRINTED = 12
# Logged Q-values this close to the best, relative to the largest in the row, are tied with it.
_TIE = 1e-5


class Findings:
    """Estimates the MDP from the training rows, and plans in it.

    Attributes:
        mdp: The MDP of the first task.
        q_values: `[K, A]`, its plan.
        goal_q_values: The plan for each of `goals`.
    """

    def __init__(
        self,
        problem: Problem,
        settings: PlanSettings,
        posterior: Callable[[Columns, str], np.ndarray],
        transitions: np.ndarray | None,
        goals: Sequence[str],
    ) -> None:
        self._problem, self._settings, dataset = problem, settings, problem.dataset
        rows = dataset.original_rows()
        self._train, self._held = posterior(rows, ""), posterior(dataset.validation, "")
        weights, action, terminated = self._weights(self._train), rows["action"], rows["terminated"]
        if transitions is None:
            reached, count = self._weights(posterior(rows, "next_")), rows["q_values"].shape[2]
            transitions = abstraction.estimate_transitions(
                weights, action, reached, terminated, count
            )
        self._goal_mdps = {
            goal: abstraction.estimate_goal_mdp(
                weights,
                action,
                rows[f"reward_{goal}"],
                terminated,
                transitions,
                threshold=settings.goal_threshold,
            )
            for goal in goals
        }
        if problem.tasks:
            self.mdp = self._goal_mdps[problem.tasks[0]]
        else:
            self.mdp = abstraction.estimate_mdp(
                weights, action, rows["reward"], terminated, transitions
            )
        self._mean_q = abstraction.mean_q_values(weights, rows["q_values"][:, 0])
        self.q_values = self._mean_q
        if settings.plan == "value_iteration":
            self.q_values = abstraction.value_iteration(self.mdp, problem.gamma)
        self.goal_q_values = {
            goal: abstraction.value_iteration(mdp, problem.gamma)
            for goal, mdp in self._goal_mdps.items()
        }
        self._sizes = np.bincount(self._train.argmax(1), minlength=self._train.shape[1])
        self._labels = None
        if "label" in rows:
            self._labels = abstraction.cluster_labels(self._train, rows["label"])

    def scores(self) -> dict[str, Any]:
        """For result.json, on the held-out rows."""
        held, posterior = self._problem.dataset.validation, self._held
        scores = {
            "held_out_rows": len(posterior),
            "occupied_clusters": len(np.unique(posterior.argmax(1))),
            "perplexity": float(abstraction.perplexity(posterior).mean()),
            "plan_agreement": self._plan_agreement(),
        }
        if self._labels is None:
            return scores
        scores["purity"] = abstraction.purity(posterior, held["label"])
        scores["inverse_purity"] = abstraction.inverse_purity(posterior, held["label"])
        scores["label_accuracy"] = float(
            np.mean(self._labels[posterior.argmax(1)] == held["label"])
        )
        going_on = ~held["terminated"]
        if "next_label" in held and going_on.any():
            step = posterior[going_on], held["action"][going_on], held["next_label"][going_on]
            accuracy = abstraction.transition_accuracy(*step, self.mdp.transitions, self._labels)
            scores["transition_accuracy"] = accuracy
        return scores

    def save(self, folder: Path, parameters: dict[str, np.ndarray]) -> None:
        """Writes abstraction.npz and the pictures, and prints the largest clusters' Q-values."""
        tables = parameters | self.mdp._asdict()
        tables |= {"q_values": self.q_values, "mean_q": self._mean_q, "sizes": self._sizes}
        tables |= {f"q_values_{goal}": q for goal, q in self.goal_q_values.items()}
        if self._labels is not None:
            by_label = abstraction.label_transitions(
                self.mdp.transitions, self._labels, self._sizes
            )
            tables |= {"labels": self._labels, "label_transitions": by_label}
        with atomic_file(folder / "abstraction.npz") as file:
            np.savez(file, **tables)  # type: ignore[arg-type]
        for cluster in np.argsort(-self._sizes)[
            : min(_CLUSTERS_PRINTED, np.count_nonzero(self._sizes))
        ]:
            q_values = " ".join(f"{value:.3f}" for value in self.q_values[cluster])
            print(
                f"cluster {cluster}, {self._sizes[cluster]:,} rows: Q {q_values}", file=sys.stderr
            )
        self._draw(folder)

    def _weights(self, posterior: np.ndarray) -> np.ndarray:
        if self._settings.soft_counts:
            return posterior
        return np.eye(posterior.shape[1], dtype=np.float32)[posterior.argmax(1)]

    def _plan_agreement(self) -> float:
        """How often the plan's best action is one of the best by the logged Q-values."""
        held = self._problem.dataset.validation
        logged, allowed = held["q_values"][:, 0], held.get("action_mask", True)
        planned = np.where(allowed, self._held @ self.q_values, -np.inf).argmax(1)
        best = np.where(allowed, logged, -np.inf).max(1) - _TIE * np.abs(logged).max(1)
        return float(np.mean(logged[np.arange(len(logged)), planned] >= best))

    def _draw(self, folder: Path) -> None:
        dataset, mdp, used = self._problem.dataset, self.mdp, self._sizes > 0
        name = max(dataset.space, key=lambda name: dataset.train[name][0].size)
        states = dataset.unstandardized(name, dataset.validation[name])
        draw_clusters(states, self._held.argmax(1), folder / "clusters.png")
        first = discrete_actions(self._problem.spec).start
        draw_mdp(
            mdp.transitions, mdp.endings, self.q_values, self._sizes, folder / "mdp.png", first
        )
        rewards = {"cluster_rewards": mdp.rewards[used]}
        rewards |= {f"cluster_rewards_{k}": x.rewards[used] for k, x in self._goal_mdps.items()}
        perplexities = [abstraction.perplexity(part) for part in (self._train, self._held)]
        groups = [
            *data_histograms(dataset),
            Histograms([mdp.endings[used]], ["cluster_endings"], "Probability of ending", _BINS),
            Histograms([self.q_values[used]], ["cluster_q_values"], "Q-value", _BINS),
            Histograms(list(rewards.values()), list(rewards), "Reward", _BINS),
            Histograms(
                perplexities, ["train_perplexity", "validation_perplexity"], "Perplexity", _BINS
            ),
        ]
        for group in groups:
            save_histograms(*group, folder / "histograms")


def histogram_names(dataset: Dataset, goals: Iterable[str]) -> list[str]:
    """The histograms that `Findings.save` draws."""
    names = [name for group in data_histograms(dataset) for name in group.names]
    names += ["cluster_endings", "cluster_q_values", "train_perplexity", "validation_perplexity"]
    return [*names, "cluster_rewards", *(f"cluster_rewards_{goal}" for goal in goals)]
