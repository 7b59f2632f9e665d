import numpy as np
import tensorflow.compat.v1 as tf

from rltk import sampling
from tests.conformance.harness import Case


def normal(*arguments):
    return lambda rng, batch: {argument: rng.normal(size=(batch, 4)) for argument in arguments}


def masked(argument, **constants):
    def inputs(rng, batch):
        mask = rng.permuted(np.tile([True, True, True, False], (batch, 1)), axis=1)
        return {argument: rng.normal(size=(batch, 4)), "mask": mask, **constants}

    return inputs


def logits_and(**constants):
    return lambda rng, batch: {"logits": rng.normal(size=(2, batch, 4)), **constants}


def shared_log_std(rng, batch):
    return {"mean": rng.normal(size=(batch, 4)), "log_std": rng.normal(-1, 0.2, size=4)}


def gaussians(spread):
    return lambda rng, batch: {
        **normal("mean", "other_mean")(rng, batch),
        "covariance_or_scale": spread(rng, batch),
        "other_covariance_or_scale": spread(rng, batch),
    }


def deviations(rng, batch):
    return rng.uniform(0.5, 2, (batch, 4))


def covariances(rng, batch):
    factor = rng.normal(size=(batch, 4, 4))
    return factor @ factor.transpose(0, 2, 1) / 4 + np.eye(4)


def tags(rng, batch):
    return normal("source", "target")(rng, batch) | {"table": rng.normal(size=(3, 4))}


def every_method(other):
    def read(distribution, key):
        action, log_prob = distribution.sample_and_log_prob(key)
        entropy = distribution.entropy() if hasattr(distribution, "entropy") else None
        draws = [action, distribution.sample(key), distribution.mode()]
        kl = distribution.kl(other(distribution))
        return [*draws, log_prob, distribution.log_prob(action), entropy, kl]

    return read


CASES = [
    Case(sampling.mask_values, masked("values")),
    Case(sampling.greedy, masked("values")),
    Case(sampling.epsilon_greedy, masked("values", epsilon=0.5)),
    Case(sampling.epsilon_greedy_probs, masked("values", epsilon=0.5)),
    Case(sampling.categorical, normal("logits")),
    Case(
        sampling.categorical,
        logits_and(temperature=0.5),
        {"num_samples": 3, "dtype": tf.int64},
        "several",
    ),
    Case(sampling.categorical_from_probs, lambda rng, batch: {"probs": rng.random((batch, 4))}),
    Case(sampling.gumbel_softmax, logits_and(temperature=0.5), {"straight_through": True}),
    Case(sampling.gaussian, normal("mean", "log_std")),
    Case(sampling.factorised_kl_gaussian, gaussians(covariances)),
    Case(
        sampling.factorised_kl_gaussian, gaussians(deviations), {"both_diagonal": True}, "diagonal"
    ),
    Case(sampling.top_k_logits, logits_and(), {"k": 2}),
    Case(sampling.top_k_logits, logits_and(k=2), label="fed"),
    Case(sampling.top_p_logits, logits_and(p=0.7)),
    Case(sampling.labels_by_count, lambda *_: {"num_samples": 6}, {"counts": {"a": 1, "b": 2}}),
    Case(sampling.uniform_rows, normal("table"), {"num_samples": 3}),
    Case(sampling.translation_directions, tags, {"is_training": True}),
    Case(sampling.repeat_for_beams, normal("rows"), {"beam_size": 2}),
    Case(
        sampling.mutate,
        lambda rng, batch: {"symbols": rng.integers(4, size=(batch, 6)), "rate": 0.5},
        {"num_symbols": 4},
        any_rank=("symbols",),
    ),
    Case(
        sampling.Categorical,
        masked("logits"),
        read=every_method(lambda ours: sampling.Categorical(2 * ours.logits)),
    ),
    Case(
        sampling.DiagonalGaussian,
        shared_log_std,
        read=every_method(lambda ours: sampling.DiagonalGaussian(2 * ours.mean, 0.0)),
    ),
    Case(
        sampling.SquashedGaussian,
        shared_log_std,
        {"low": [-1.0, 0.0, 0.0, 2.0], "high": 4.0},
        read=every_method(
            lambda ours: sampling.SquashedGaussian(ours.mode(), 0.0, [-1.0, 0.0, 0.0, 2.0], 4.0)
        ),
    ),
]
