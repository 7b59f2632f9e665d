"""Fitting the encoder and its GMM or HMM prior."""

import dataclasses
from collections.abc import Callable

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import abstraction, bottlenecks, sampling
from rltk.abstraction.job import AbstractionJob
from rltk.data.splits import batch_rows
from rltk.data.transitions import Columns
from rltk.errors import UserError
from rltk.graph import Optimizer, after_running, fold_in, split_key
from rltk.graph.denormals import without_denormals
from rltk.graph.sessions import NestCallable
from rltk.graph.types import Nest
from rltk.memory import require_memory

_EM_STEPS = 20
# Rows for each cluster, from which a restarted prior is fitted.
_RESTART_ROWS_PER_CLUSTER = 50
_LEAST_RESTART_ROWS = 5000
_UNSEEN_CHANCE = 1e-6
_PRUNED_LOGIT = -1e30


class VariationalJob(AbstractionJob):
    """Trains an `AbstractionModel`. `settle` then freezes the encoder and fits the prior again."""

    curve_metrics = ("q_loss", "log_likelihood", "validation_purity")

    def build(self) -> Columns:
        own, train = self.settings, self.dataset.train
        self._check_memory()
        logged = train["q_values"].astype(np.float64)
        self._model = model = abstraction.AbstractionModel(
            own,
            self.num_actions,
            self.num_tasks,
            q_mean=logged.mean(0).astype(np.float32),
            q_deviation=float(np.sqrt(logged.var(0).mean())) or 1.0,
        )
        inputs = self.dataset.inputs(self.states)
        mean, log_std = model.encode(inputs)
        self._mean, self._encoded = mean, tf.stack([mean, log_std], 1)
        self._posterior = model.prior(mean).responsibilities
        self._q_values = model.q_values(mean)
        model.encode(inputs, is_training=True)
        self._refresh = _take_updates()
        self._rate = tf.placeholder_with_default(np.float32(own.prior_learning_rate), [])
        adam = tf.train.AdamOptimizer(self._rate, name="PriorAdam")
        self._prior_optimizer = Optimizer(adam, model.prior.trainable_variables)
        names = [*self.states, *(f"next_{name}" for name in self.states if own.method == "hmm")]
        return {name: train[name] for name in (*names, "action", "q_values", "terminated")}

    def update(self, batch: Nest, key: tf.Tensor) -> dict[str, tf.Tensor]:
        model, inputs = self._model, self.dataset.inputs
        reached = inputs(batch, "next_") if self.settings.method == "hmm" else None
        step = batch["action"], batch["q_values"], reached, batch["terminated"]
        loss, terms = model.loss(inputs(batch), *step, seed=key)
        optimizer = self.adam(model.encoder_variables, self.settings.learning_rate)
        metrics = {"loss": loss} | terms._asdict()
        metrics = {name: tf.reduce_mean(value) for name, value in metrics.items()}
        for_encoder = optimizer.gradients(metrics["loss"])
        for_prior = self._prior_optimizer.gradients(-metrics["log_likelihood"])
        # The weights stay equal, so that no cluster dies before the encoder has found its use.
        for index, variable in enumerate(self._prior_optimizer.variables):
            if variable is model.prior.weight_logits:
                for_prior[index] = tf.zeros_like(variable)
        steps = [
            optimizer.apply(for_encoder, after=[*for_prior, _take_updates()]),
            self._prior_optimizer.apply(for_prior, after=for_encoder),
        ]
        self._build_last_fit()
        return after_running(steps, metrics)

    def evaluate(self) -> dict[str, float]:
        held = self.dataset.validation
        errors = self.compute(self._q_values, held) - held["q_values"]
        scores = {"validation_q_loss": 0.5 * float(np.square(errors).mean())}
        if "label" in held:
            scores["validation_purity"] = abstraction.purity(self.posterior(held), held["label"])
        return scores

    def posterior(self, columns: Columns, prefix: str = "") -> np.ndarray:
        return self.compute(self._posterior, columns, prefix)

    def make_classifier(self) -> Callable[[Nest], tf.Tensor]:
        # Acting needs no transitions.
        settings = dataclasses.replace(self.settings, method="gmm")
        return abstraction.AbstractionModel(settings, self.num_actions, self.num_tasks).posterior

    def parameters(self) -> dict[str, np.ndarray]:
        return self.session.run(self._mixture)._asdict()

    def settle(self) -> np.ndarray | None:
        own, train = self.settings, self.dataset.train
        if own.batch_norm and own.filters:
            for step in range(own.refresh_steps):
                self.check_stop()
                rows = self._rows(step)
                feeds = {state: train[name][rows] for name, state in self.states.items()}
                self.session.run(self._refresh, feeds)
        if own.refit_steps or own.restart_prior:
            with self.explaining_faults():
                self._refit()
            self.check_variables(0)
        kept = self._prune()
        if own.method == "gmm":
            return None
        return abstraction.prune_transitions(self.session.run(self._transitions), kept)

    def _build_last_fit(self) -> None:
        own, prior = self.settings, self._model.prior
        self._mixture = prior.mixture()
        self._pruned = tf.placeholder(tf.bool, [own.clusters])
        logits = tf.where_v2(self._pruned, _PRUNED_LOGIT, prior.weight_logits)
        self._drop = prior.weight_logits.assign(logits)
        if prior.transition_logits is not None:
            self._transitions = tf.nn.softmax(tf.cast(prior.transition_logits, tf.float64))
            self._counted = tf.placeholder(tf.float32, prior.transition_logits.shape)
            logits = tf.log(self._counted + _UNSEEN_CHANCE)
            self._take_counts = prior.transition_logits.assign(logits).op

        def draw(encoded: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
            return sampling.gaussian(encoded[:, 0], encoded[:, 1], seed=key)

        def rows(dtype: tf.DType, *shape: int) -> tf.Tensor:
            return tf.placeholder(dtype, [own.batch_size, *shape])

        start_key, noise_key, refit_key = split_key(self.start_key, 3)
        self._sample = tf.placeholder(tf.float32, [None, 2, own.latent_size])
        points = tf.cast(draw(self._sample, noise_key), tf.float64)
        self._trial = tf.placeholder(tf.int32, [])
        start_key = tf.where_v2(self._trial > 0, fold_in(start_key, self._trial), start_key)
        mixture = bottlenecks.start_mixture(points, own.clusters, spread=True, seed=start_key)
        # A prior on the variances, at the encoder's own, keeps a cluster from closing on one row.
        noise = tf.cast(tf.reduce_mean(tf.exp(2 * self._sample[:, 1])), tf.float64)
        mixture = tf.while_loop(
            lambda *_: True,
            lambda *old: list(bottlenecks.em_step(points, *old, prior=(0, noise)).mixture),
            list(mixture),
            maximum_iterations=_EM_STEPS,
        )
        self._fitted = bottlenecks.Mixture(*mixture)
        self._fit = tf.reduce_sum(bottlenecks.mixture_posterior(points, *mixture).log_likelihood)
        self._restart = prior.assign(self._fitted)

        step = tf.placeholder(tf.int64, [])
        now, then = (rows(tf.float32, 2, own.latent_size) for _ in range(2))
        action, terminated, keys = (
            rows(tf.int32),
            rows(tf.bool),
            split_key(fold_in(refit_key, step)),
        )
        score = prior.log_likelihood(draw(now, keys[0]), action, draw(then, keys[1]), terminated)
        self._refit_step = self._prior_optimizer.minimize(-tf.reduce_mean(score))
        self._refit_feeds = now, action, then, terminated, step, self._rate

    def _rows(self, step: int) -> np.ndarray:
        return batch_rows(self.dataset.originals, self.settings.batch_size, self.seed, step)

    def _refit(self) -> None:
        own, train = self.settings, self.dataset.original_rows()
        now = then = self.compute(self._encoded, train)
        if own.method == "hmm":
            then = self.compute(self._encoded, train, "next_")
        if own.restart_prior:
            self._restart_prior(now, then)
        columns = now, train["action"], then, train["terminated"]
        refit = without_denormals(self._refit_call)
        for step in range(own.refit_steps):
            self.check_stop()
            rows, rate = self._rows(step), own.prior_learning_rate * (1 - step / own.refit_steps)
            refit([*(column[rows] for column in columns), step, rate])

    def _restart_prior(self, now: np.ndarray, then: np.ndarray) -> None:
        """Fits the mixture to some of the encoded states, and counts the transitions in it."""
        own, train = self.settings, self.dataset.original_rows()
        count = max(_RESTART_ROWS_PER_CLUSTER * own.clusters, _LEAST_RESTART_ROWS)
        rows = batch_rows(self.dataset.originals, count, self.seed, 0)
        fits = (
            self.session.run((self._fit, self._fitted), {self._sample: now[rows], self._trial: n})
            for n in range(own.starts)
        )
        _, best = max(fits, key=lambda fit: fit[0])
        self.session.run(self._restart, dict(zip(self._fitted, best, strict=True)))
        if own.method == "hmm":
            before, after = (
                self.session.run(self._posterior, {self._mean: x[:, 0]}) for x in (now, then)
            )
            step = before, train["action"], after, train["terminated"]
            counted = abstraction.estimate_transitions(*step, self.num_actions)
            self.session.run(self._take_counts, {self._counted: counted})

    def start(self, session: tf.Session) -> None:
        self._refit_call = NestCallable(session, self._refit_step, self._refit_feeds)
        super().start(session)

    def _prune(self) -> np.ndarray:
        """Takes the weight from clusters that hold too little, and returns which are kept."""
        least = self.plan.prune_below
        posterior = self.posterior(self.dataset.original_rows())
        mass = posterior.mean(0)
        kept = mass >= least
        if not self.plan.soft_counts:
            # An empty cluster has no rewards, so any probability of entering it loses value.
            kept &= np.isin(np.arange(len(mass)), posterior.argmax(1))
        if not kept.any():
            raise UserError(
                f"--prune_below={least} drops every cluster; the largest holds {mass.max():.3g}"
            )
        self.session.run(self._drop, {self._pruned: ~kept})
        return kept

    def _check_memory(self) -> None:
        own, rows = self.settings, len(self.dataset.train["action"])
        pairs = self.num_actions * own.clusters * (own.clusters + own.batch_size)
        size = 48 * pairs + 32 * rows * own.clusters
        require_memory("the clusters", size, "lower --clusters, --batch_size or --limit_rows")


def _take_updates() -> tf.Operation:
    """One op for the batch-norm updates built since the last call."""
    updates = tf.group(tf.get_collection(tf.GraphKeys.UPDATE_OPS))
    tf.get_default_graph().clear_collection(tf.GraphKeys.UPDATE_OPS)
    return updates
