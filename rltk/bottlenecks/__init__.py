"""Discrete bottlenecks and Gaussian mixtures: pure builders, and two modules that own variables."""

from rltk.bottlenecks.codes import lookup_codes, pack_codes, unpack_codes
from rltk.bottlenecks.gaussian_mixture import GaussianMixture, MixtureUpdate
from rltk.bottlenecks.learning import (
    CodebookState,
    QuantizationExtra,
    code_perplexity,
    ema_codebook,
    quantization_loss,
    restart_dead_codes,
    straight_through,
)
from rltk.bottlenecks.mixtures import EMStep, Mixture, Posterior, em_step, mixture_posterior
from rltk.bottlenecks.quantizer import Quantizer, QuantizerOutput
from rltk.bottlenecks.search import (
    Assignment,
    code_distances,
    nearest_code,
    random_near_code,
    soft_code,
)
from rltk.bottlenecks.starts import start_codebook, start_mixture

__all__ = [
    "Assignment",
    "CodebookState",
    "EMStep",
    "GaussianMixture",
    "Mixture",
    "MixtureUpdate",
    "Posterior",
    "QuantizationExtra",
    "Quantizer",
    "QuantizerOutput",
    "code_distances",
    "code_perplexity",
    "em_step",
    "ema_codebook",
    "lookup_codes",
    "mixture_posterior",
    "nearest_code",
    "pack_codes",
    "quantization_loss",
    "random_near_code",
    "restart_dead_codes",
    "soft_code",
    "start_codebook",
    "start_mixture",
    "straight_through",
    "unpack_codes",
]
