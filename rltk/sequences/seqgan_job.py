"""SeqGAN (Yu et al., 2017) as a job, beside a generator that only ever learns by likelihood."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.data import split_rows
from rltk.data.splits import batch_rows
from rltk.data.text import Vocabulary
from rltk.errors import UserError, warn
from rltk.files import write_text
from rltk.graph import after_running, make_key, split_key, update_target
from rltk.graph.fusion import compiled
from rltk.graph.sessions import open_session
from rltk.graph.types import Nest
from rltk.memory import require_memory
from rltk.runs.step_job import StepJob
from rltk.runs.variables import VariableStore
from rltk.sequences import LSTMGenerator, SequenceDiscriminator, seqgan_losses
from rltk.sequences.decoding import decode
from rltk.sequences.seqgan import discriminator_loss
from rltk.sequences.settings import SeqGANSettings

_MAX_GRAD_NORM = 5.0
_SAMPLES, _VALIDATION_SAMPLES, _CHUNK = 4096, 512, 256
_BISECTIONS, _HOTTEST = 10, 2.0
# Fills a short line. It cannot be a token, since spaces part those.
_END = " "


class SeqGANJob(StepJob):
    """Learns `lines` of tokens; or, given none, the sequences of a random LSTM, the oracle."""

    products = ("samples.txt",)

    def __init__(self, lines: list[list[str]] | None, settings: SeqGANSettings, seed: int) -> None:
        self._settings, self._seed, self.eval_every = settings, seed, settings.eval_every
        rows = max(settings.rollouts * settings.batch_size, _CHUNK)
        widths, filters = settings.discriminator_widths, settings.discriminator_filters
        features = 4 * (len(widths) * filters + sum(widths) * settings.embedding)
        floats = rows * (20 * settings.vocabulary + features * settings.length)
        floats += (
            max(settings.batch_size, _CHUNK)
            * settings.length
            * 4
            * (settings.vocabulary + 10 * settings.hidden)
        )
        require_memory("a step", 4 * floats, "lower --rollouts, --batch_size or --vocabulary")
        self._vocabulary: Vocabulary | None = None
        self._oracle: LSTMGenerator | None = None
        if lines is None:
            sequences, size = _oracle_sequences(settings), settings.vocabulary
            self._oracle, self._oracle_store = _make_oracle(size)
        else:
            sequences, self._vocabulary = _encode(lines, settings)
            size = len(self._vocabulary)
        self._sequences = split_rows(sequences)
        self.curve_metrics = (
            "likelihood_loss",
            "validation_oracle_loss" if self._oracle else "validation_loss",
        )
        self._likelihood, self._generator, self._lagging = (
            _named_generator(name, size, settings.embedding, settings.hidden)
            for name in ("likelihood", "generator", "lagging")
        )
        self._discriminator = SequenceDiscriminator(
            size,
            settings.embedding,
            settings.discriminator_filters,
            widths=settings.discriminator_widths,
            dropout=settings.discriminator_dropout,
        )
        self._discriminator(tf.zeros([1, settings.length], tf.int32))
        self._tokens = tf.placeholder(tf.int32, [None, settings.length])
        self._key, self._temperature = tf.placeholder(tf.int32, [2]), tf.placeholder(tf.float32, [])
        self._measures = {
            model: self._build_measures(model) for model in (self._likelihood, self._generator)
        }
        spec = tf.TensorSpec([settings.batch_size, settings.length], tf.int32)
        # The oracle's draws may differ in a last bit on another processor; flags decide them.
        super().__init__(spec, seed, data=() if self._oracle else self._sequences)

    def batch(self, step: int) -> np.ndarray:
        train = self._sequences.train
        return train[batch_rows(len(train), self._settings.batch_size, self._seed, step)]

    def phase(self, step: int) -> int:
        settings = self._settings
        since = step - settings.likelihood_steps - settings.discriminator_steps
        return (step >= settings.likelihood_steps) + (
            since >= 0 and since % settings.generator_every == 0
        )

    def update(self, batch: tf.Tensor, key: tf.Tensor) -> list[dict[str, tf.Tensor]]:
        settings, generator = self._settings, self._generator
        likelihood = self.adam(
            self._likelihood.trainable_variables, settings.learning_rate, _MAX_GRAD_NORM
        )
        policy = self.adam(generator.trainable_variables, settings.policy_rate, _MAX_GRAD_NORM)
        adversary = self.adam(self._discriminator.trainable_variables, settings.discriminator_rate)

        def imitate(tokens: tf.Tensor) -> dict[str, tf.Tensor]:
            loss = tf.reduce_mean(self._likelihood.likelihood_loss(tokens))
            return after_running([likelihood.minimize(loss)], {"likelihood_loss": loss})

        def discriminate(tokens: tf.Tensor, key: tf.Tensor) -> dict[str, tf.Tensor]:
            sample_key, dropout_key = split_key(key)
            generated = generator.sample(*tokens.shape.as_list(), seed=sample_key).tokens
            judge = functools.partial(self._discriminator, key=dropout_key)
            loss = tf.reduce_mean(discriminator_loss(judge, tokens, generated))
            return after_running([adversary.minimize(loss)], {"discriminator_loss": loss})

        def reinforce(tokens: tf.Tensor, key: tf.Tensor) -> dict[str, tf.Tensor]:
            losses = seqgan_losses(
                generator,
                self._discriminator,
                tokens,
                rollout_model=self._lagging,
                num_rollouts=settings.rollouts,
                baseline=settings.baseline,
                seed=key,
            )
            with tf.control_dependencies([policy.minimize(tf.reduce_sum(losses.generator_loss))]):
                lag = update_target(
                    self._lagging.variables, generator.variables, settings.rollout_tau
                )
            return after_running([lag], {"reward": tf.reduce_mean(losses.rewards)})

        def copy() -> list[tf.Operation]:
            followers = generator, self._lagging
            return [update_target(x.variables, self._likelihood.variables) for x in followers]

        imitation = compiled(imitate)(batch)
        with tf.control_dependencies(list(imitation.values())):
            copies = copy()
        self._copy = copy()

        discriminator_key, policy_key = split_key(key)
        discrimination = compiled(discriminate)(batch, discriminator_key)
        with tf.control_dependencies(list(discrimination.values())):
            reward = compiled(reinforce)(batch, policy_key)
        return [
            after_running(copies, imitation),
            discrimination,
            imitation | reward | discrimination,
        ]

    def initialize(self) -> None:
        self.session.run(self._copy)
        if self._oracle:
            self._oracle_store.write(self.session, _oracle_weights(self._oracle))

    def evaluate(self) -> dict[str, float]:
        scores = self._sample_scores(self._generator, _VALIDATION_SAMPLES, stream=0)
        scores["loss"] = self._loss(self._generator, self._sequences.validation)
        return {f"validation_{name}": score for name, score in scores.items()}

    def finish(self, folder: Path) -> dict[str, Any]:
        result: dict[str, float] = {}
        for prefix, model in (("", self._generator), ("likelihood_", self._likelihood)):
            loss = self._loss(model, self._sequences.test)
            scores = self._sample_scores(model, _SAMPLES)
            # A sweep ranks by the first score.
            scores = scores | {"loss": loss} if self._oracle else {"loss": loss} | scores
            result |= {prefix + name: score for name, score in scores.items()}
        if self._oracle:
            low, high = 0.0, _HOTTEST
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                scores = self._sample_scores(self._likelihood, _SAMPLES // 4, middle, stream=0)
                low, high = (
                    (middle, high) if scores["entropy"] < result["entropy"] else (low, middle)
                )
            scores = self._sample_scores(self._likelihood, _SAMPLES, middle) | {
                "temperature": middle
            }
            result |= {f"tempered_{name}": score for name, score in scores.items()}
        feeds = {self._key: [2, self._seed], self._temperature: 1}
        samples = self.session.run(self._measures[self._generator]["tokens"], feeds)
        write_text(folder / "samples.txt", "".join(f"{self._as_line(row)}\n" for row in samples))
        return result

    def _build_measures(self, model: LSTMGenerator) -> dict[str, tf.Tensor]:
        def sample(key: tf.Tensor, temperature: tf.Tensor) -> dict[str, tf.Tensor]:
            # As a model of its own, it gives the log-probabilities after tempering.
            def tempered(tokens: tf.Tensor, state: Nest) -> tuple[tf.Tensor, Nest]:
                logits, state = model(tokens, state)
                return logits / temperature, state

            start = {"start_token": model.start_token, "batch_size": _CHUNK, "seed": key}
            drawn = decode(tempered, self._settings.length, **start)
            measures = {"tokens": drawn.tokens, "entropy": -tf.reduce_mean(drawn.log_probs)}
            if self._oracle:
                measures["oracle_loss"] = tf.reduce_mean(self._oracle.likelihood_loss(drawn.tokens))
            return measures

        measures = compiled(sample)(self._key, self._temperature)
        return measures | {"loss": model.likelihood_loss(self._tokens)}

    def _sample_scores(
        self, model: LSTMGenerator, count: int, temperature: float = 1.0, stream: int = 1
    ) -> dict[str, float]:
        """Nats for a token: of the samples' own distribution, and of the oracle's."""
        names = ["oracle_loss", "entropy"] if self._oracle else ["entropy"]
        fetches, scores = [self._measures[model][name] for name in names], []
        for index in range(count // _CHUNK):
            self.check_stop()
            feeds = {self._key: [stream, index], self._temperature: temperature}
            with self.explaining_faults():
                scores.append(self.session.run(fetches, feeds))
        return dict(zip(names, np.mean(scores, 0).tolist(), strict=True))

    def _loss(self, model: LSTMGenerator, sequences: np.ndarray) -> float:
        chunks = np.split(sequences, range(_CHUNK, len(sequences), _CHUNK))
        losses = [
            self.session.run(self._measures[model]["loss"], {self._tokens: x}) for x in chunks
        ]
        return float(np.concatenate(losses).mean())

    def _as_line(self, tokens: np.ndarray) -> str:
        words = self._vocabulary.decode(tokens) if self._vocabulary else list(map(str, tokens))
        return " ".join(words[: words.index(_END)] if _END in words else words)


def _named_generator(
    name: str, vocabulary: int, embedding: int = 32, hidden: int = 32
) -> LSTMGenerator:
    with tf.name_scope(name):
        return LSTMGenerator(vocabulary, embedding, hidden)


def _make_oracle(vocabulary: int) -> tuple[LSTMGenerator, VariableStore]:
    oracle = _named_generator("oracle", vocabulary)
    return oracle, VariableStore(oracle.variables)


def _oracle_weights(oracle: LSTMGenerator) -> dict[str, np.ndarray]:
    """Standard normal, as in the paper, and the same for every seed."""
    rng = np.random.RandomState(0)
    return {v.op.name: rng.normal(size=v.shape.as_list()) for v in oracle.variables}


def _oracle_sequences(settings: SeqGANSettings) -> np.ndarray:
    with tf.Graph().as_default():
        oracle, store = _make_oracle(settings.vocabulary)
        key = tf.placeholder_with_default(make_key(0), [2])
        tokens = oracle.sample(_CHUNK, settings.length, seed=key).tokens
        with open_session() as session:
            store.write(session, _oracle_weights(oracle))
            starts = range(0, settings.oracle_examples, _CHUNK)
            chunks = [session.run(tokens, {key: [3, start]}) for start in starts]
    return np.concatenate(chunks)[: settings.oracle_examples]


def _encode(lines: list[list[str]], settings: SeqGANSettings) -> tuple[np.ndarray, Vocabulary]:
    if (longest := max(map(len, lines), default=0)) > settings.length:
        raise UserError(f"a sequence has {longest} tokens; raise --length, or cut it")
    require_memory("the data", 30 * len(lines) * settings.length, "use fewer lines")
    words = [word for line in lines for word in line + [_END] * (settings.length - len(line))]
    vocabulary = Vocabulary(words, settings.vocabulary)
    tokens = vocabulary.encode(words).reshape(-1, settings.length)
    if rare := int(np.sum(tokens == 0)):
        warn(
            f"{rare:,} rare tokens count as one; --vocabulary={len(set(words)) + 1} keeps them all"
        )
    return tokens, vocabulary
