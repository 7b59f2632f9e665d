"""A character model as a job."""

import functools
import math
import sys
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.data.text import Vocabulary
from rltk.errors import UserError, warn
from rltk.files import write_text
from rltk.graph import after_running
from rltk.graph.fusion import compiled
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest
from rltk.memory import require_memory
from rltk.runs.step_job import StepJob
from rltk.sequences import CharRNN, decode
from rltk.sequences.decoding import token_log_probs
from rltk.sequences.settings import CharRNNSettings
from rltk.sequences.trigram import trigram_bits

_MAX_CHARACTERS, _MAX_GRAD_NORM = 4096, 5.0
# Scores and the trigram's tuning read at most this much, from the start of their part.
_MOST_SCORED = 10**6
_DISCOUNTS = (0.1, 0.3, 0.5, 0.7, 0.9)


class CharRNNJob(StepJob):
    """Learns from the first 70% of `text`, is validated on the next 10% and scored on the rest."""

    products = ("sample.txt",)
    curve_metrics = ("bits_per_char", "validation_bits_per_char")

    def __init__(self, text: str, settings: CharRNNSettings, seed: int) -> None:
        self._settings, self._seed, self.eval_every = settings, seed, settings.eval_every
        if len(text) < (needed := max(2 * settings.length + 2, 20)):
            raise UserError(
                f"the text has {len(text)} characters, and needs {needed}; or lower --length"
            )
        ends = len(text) * 7 // 10, len(text) * 8 // 10
        self._vocabulary = Vocabulary(text[: ends[0]], _MAX_CHARACTERS)
        self._train, *held_out = parts = np.split(self._vocabulary.encode(text), ends)
        self._validation, self._test = (part[:_MOST_SCORED] for part in held_out)
        widths = sum(settings.hidden) + settings.embedding + len(self._vocabulary)
        floats = 30 * widths * (settings.batch_size * settings.length + max(settings.hidden))
        require_memory("a step", 4 * floats, "lower --batch_size, --length or --hidden")
        self._model = CharRNN(len(self._vocabulary), settings.embedding, settings.hidden)
        _, state = self._model(tf.zeros([settings.batch_size, 1], tf.int32))
        shape = settings.batch_size, settings.length + 1
        self._scored = (
            tf.placeholder(tf.int32, shape),
            map_leaves(lambda x: tf.placeholder(x.dtype, x.shape), state),
        )
        self._scores = compiled(self._bits)(*self._scored)
        symbols = np.frombuffer("".join(self._vocabulary.symbols).encode(), np.uint8)
        super().__init__(tf.TensorSpec(shape, tf.int32), seed, data=(parts, symbols))
        self._prompt = _as_typed(settings.prompt)
        self._sample = self._build_sample()

    def batch(self, step: int) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(self._train, self._settings.length + 1)
        rng = np.random.RandomState([self._seed, step])
        return windows[rng.randint(len(windows), size=self._settings.batch_size)]

    def update(self, batch: tf.Tensor, key: tf.Tensor) -> dict[str, tf.Tensor]:
        optimizer = self.adam(
            self._model.trainable_variables, self._settings.learning_rate, _MAX_GRAD_NORM
        )

        def learn(tokens: tf.Tensor) -> dict[str, tf.Tensor]:
            bits = tf.reduce_mean(self._bits(tokens)[0])
            return after_running([optimizer.minimize(bits)], {"bits_per_char": bits})

        return compiled(learn)(batch)

    def evaluate(self) -> dict[str, float]:
        return {"validation_bits_per_char": self._score(self._validation)}

    def finish(self, folder: Path) -> dict[str, Any]:
        drawn = self.session.run(self._sample)
        text = self._prompt + "".join(self._vocabulary.decode(drawn))
        write_text(folder / "sample.txt", text)
        print(
            text.encode(sys.stdout.encoding or "utf-8", "replace").decode(
                sys.stdout.encoding or "utf-8"
            )
        )
        trigram = functools.partial(
            trigram_bits, self._train[: 20 * _MOST_SCORED], vocabulary=len(self._vocabulary)
        )
        discount = min(_DISCOUNTS, key=lambda x: trigram(self._validation, discount=x))
        return {
            "bits_per_char": self._score(self._test),
            "trigram_bits_per_char": trigram(self._test, discount=discount),
            "vocabulary": len(self._vocabulary),
            "held_out_characters": len(self._test),
        }

    def _bits(self, tokens: tf.Tensor, state: Nest = None) -> tuple[tf.Tensor, Nest]:
        logits, state = self._model(tokens[:, :-1], state)
        return -token_log_probs(logits, tokens[:, 1:]) / math.log(2), state

    def _score(self, tokens: np.ndarray) -> float:
        """Over every token but the first. Each row of the batch reads one stretch of the text."""
        rows, length = self._settings.batch_size, self._settings.length
        stretch = math.ceil((len(tokens) - 1) / rows / length) * length
        state = map_leaves(lambda x: np.zeros(x.shape.as_list()), self._scored[1])
        total = 0.0
        for start in range(0, stretch, length):
            self.check_stop()
            indices = start + stretch * np.arange(rows)[:, None] + np.arange(length + 1)
            feeds = {self._scored: (tokens[np.minimum(indices, len(tokens) - 1)], state)}
            bits, state = self.session.run(self._scores, feeds)
            total += float(bits[indices[:, 1:] < len(tokens)].sum())
        return total / (len(tokens) - 1)

    def _build_sample(self) -> tf.Tensor:
        settings, encode = self._settings, self._vocabulary.encode
        if unknown := sorted(set(self._prompt) - set(self._vocabulary.symbols)):
            warn(f"the text that the model learned from has no {''.join(unknown)!r}")
        never_unknown = np.where(np.arange(len(self._vocabulary)), 0, -np.inf).astype(np.float32)

        def model(tokens: tf.Tensor, state: Nest) -> tuple[tf.Tensor, Nest]:
            logits, state = self._model(tokens, state)
            return logits + never_unknown, state

        prompt = encode(self._prompt or "\n")
        drawn = decode(
            model,
            settings.sample_length,
            prompt=prompt[None],
            temperature=settings.temperature,
            top_k=settings.top_k,
            top_p=settings.top_p,
            stop_tokens=encode(_as_typed(settings.stop)).tolist(),
            seed=self.start_key,
        )
        return drawn.tokens[0, len(prompt) : len(prompt) + drawn.lengths[0]]


def _as_typed(flag: str) -> str:
    return unicodedata.normalize("NFC", flag.replace(r"\n", "\n"))
