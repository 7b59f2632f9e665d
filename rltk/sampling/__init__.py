"""Builders that draw, filters for logits, and distributions over actions."""

from rltk.sampling.continuous import gaussian
from rltk.sampling.discrete import categorical, categorical_from_probs, gumbel_softmax
from rltk.sampling.distributions import Categorical, DiagonalGaussian, SquashedGaussian
from rltk.sampling.divergences import FactorisedKL, factorised_kl_gaussian
from rltk.sampling.filters import top_k_logits, top_p_logits
from rltk.sampling.greedy import epsilon_greedy, epsilon_greedy_probs, greedy, mask_values
from rltk.sampling.tables import (
    Direction,
    LabelDraw,
    RowDraw,
    labels_by_count,
    mutate,
    repeat_for_beams,
    translation_directions,
    uniform_rows,
)

__all__ = [
    "Categorical",
    "DiagonalGaussian",
    "Direction",
    "FactorisedKL",
    "LabelDraw",
    "RowDraw",
    "SquashedGaussian",
    "categorical",
    "categorical_from_probs",
    "epsilon_greedy",
    "epsilon_greedy_probs",
    "factorised_kl_gaussian",
    "gaussian",
    "greedy",
    "gumbel_softmax",
    "labels_by_count",
    "mask_values",
    "mutate",
    "repeat_for_beams",
    "top_k_logits",
    "top_p_logits",
    "translation_directions",
    "uniform_rows",
]
