"""From logged transitions to a small MDP and a plan (Biza, Platt, van de Meent and Wong, 2021)."""

from rltk.abstraction.mdp import (
    TabularMDP,
    estimate_goal_mdp,
    estimate_mdp,
    estimate_transitions,
    mean_q_values,
    prune_transitions,
    value_iteration,
)
from rltk.abstraction.measures import (
    cluster_labels,
    inverse_purity,
    label_transitions,
    perplexity,
    purity,
    transition_accuracy,
)
from rltk.abstraction.model import AbstractionLoss, AbstractionModel, Encoder
from rltk.abstraction.partition import refine_partition
from rltk.abstraction.pipeline import Dataset, prepare_transitions
from rltk.abstraction.policy import AbstractPolicy
from rltk.abstraction.priors import ClusterPrior, hmm_log_likelihood

__all__ = [
    "AbstractPolicy",
    "AbstractionLoss",
    "AbstractionModel",
    "ClusterPrior",
    "Dataset",
    "Encoder",
    "TabularMDP",
    "cluster_labels",
    "estimate_goal_mdp",
    "estimate_mdp",
    "estimate_transitions",
    "hmm_log_likelihood",
    "inverse_purity",
    "label_transitions",
    "mean_q_values",
    "perplexity",
    "prepare_transitions",
    "prune_transitions",
    "purity",
    "refine_partition",
    "transition_accuracy",
    "value_iteration",
]
