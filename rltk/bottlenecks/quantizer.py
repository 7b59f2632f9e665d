"""A Sonnet module that owns codebooks."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.bottlenecks import learning, search
from rltk.bottlenecks.codes import lookup_codes
from rltk.bottlenecks.layout import like_vectors, whole_number
from rltk.bottlenecks.starts import start_codebook
from rltk.graph import ArgumentChecker, as_key, fold_in, split_key
from rltk.graph.precision import widened, working_dtype
from rltk.graph.types import Seed, TensorLike


class QuantizerOutput(NamedTuple):
    """What a `Quantizer` makes of `[..., D]`, all from the codebook as it was before `update`.

    Attributes:
        quantized: `[..., D]`, with the gradient passed straight through to the input.
        index: Int32 `[..., stages * blocks]`; the first stage's blocks come first.
        loss: `[...]`; `quantization_loss`, averaged over stages and blocks.
        perplexity: A scalar; `code_perplexity`, averaged in the same way.
        update: Moves the codebook, and is also in `UPDATE_OPS`. It does nothing outside training.
    """

    quantized: tf.Tensor
    index: tf.Tensor
    loss: tf.Tensor
    perplexity: tf.Tensor
    update: tf.Operation


class Quantizer(snt.Module):
    """A vector-quantising layer. Outside training it always chooses the nearest code.

    Args:
        num_codes: Codes in each codebook.
        blocks: Slices of the last axis, each with its own codebook.
        stages: Residual stages, each of which quantises what those before it left.
        num_samples: If given, training uses `soft_code` with this many draws.
        temperature: Of those draws.
        top_k: If above 1, training uses `random_near_code`.
        scales: `[num_codes]` divisors of the distances.
        commitment_cost: Weight of the loss that moves the input.
        decay: Of `ema_codebook`. `None` makes the codebook trainable by gradient instead.
        epsilon: Of `ema_codebook`.
        restart_below: The threshold of `restart_dead_codes`, such as 0.03; 0 for no restarts.
        name: Of the module.

    Attributes:
        codebook: A `[stages * blocks, num_codes, D / blocks]` variable, made by the first call.
            Like the other variables, it is float32 for bfloat16 or float16 inputs.
        counts: With `sums`, the variables of its moving averages, if it has a `decay`.
    """

    def __init__(
        self,
        num_codes: int,
        *,
        blocks: int = 1,
        stages: int = 1,
        num_samples: int | None = None,
        temperature: float = 1.0,
        top_k: int = 1,
        scales: Sequence[float] | None = None,
        commitment_cost: float = 0.25,
        decay: float | None = 0.999,
        epsilon: float = 1e-5,
        restart_below: float = 0.0,
        name: str = "quantizer",
    ) -> None:
        super().__init__(name=name)
        check = ArgumentChecker("Quantizer")
        self.num_codes = whole_number(check, "num_codes", num_codes)
        self.blocks = whole_number(check, "blocks", blocks)
        self.stages = whole_number(check, "stages", stages)
        if whole_number(check, "top_k", top_k) > 1 and num_samples is not None:
            raise check.error("top_k", "1 when `num_samples` is given", top_k)
        if restart_below and decay is None:
            raise check.error("restart_below", "0 when `decay` is None", restart_below)
        self._num_samples, self._temperature, self._top_k = num_samples, temperature, top_k
        self._scales, self._commitment_cost = scales, commitment_cost
        self._decay, self._epsilon, self._restart_below = decay, epsilon, restart_below

    def __call__(self, x: TensorLike, is_training: bool, key: Seed = None) -> QuantizerOutput:
        """Quantises `[..., D]`. Under XLA, draws and restarts repeat only with a stateless key."""
        x = self._checked(x)
        if tf.is_tensor(is_training):
            raise ValueError("Quantizer: `is_training` must be a Python bool, got a tensor")
        choice_key, restart_key = split_key(as_key(key)) if is_training else (None, None)
        codebook = self.codebook.read_value()
        residual, inputs, chosen = self._slices(x), [], []
        for stage, codes in enumerate(tf.split(codebook, self.stages)):
            inputs.append(residual)
            if is_training:
                chosen.append(self._explore(residual, codes, fold_in(choice_key, stage)))
            else:
                chosen.append(search.nearest_code(residual, codes, scales=self._scales))
            residual -= tf.stop_gradient(chosen[-1].quantized)
        # From here on, stages are just further blocks.
        vectors = tf.concat(inputs, 1)
        index, one_hot, codes = (tf.concat(parts, 1) for parts in zip(*chosen, strict=True))
        loss, _ = learning.quantization_loss(
            vectors,
            codes,
            commitment_cost=self._commitment_cost,
            train_codebook=self._decay is None,
        )
        learns = is_training and self._decay is not None
        return QuantizerOutput(
            learning.straight_through(x, tf.cast(like_vectors(self._join(codes), x), x.dtype)),
            like_vectors(index, x),
            tf.cast(tf.reduce_mean(like_vectors(loss, x), -1), x.dtype),
            tf.cast(tf.reduce_mean(learning.code_perplexity(one_hot)), x.dtype),
            self._update(vectors, one_hot, codebook, restart_key) if learns else tf.no_op(),
        )

    def decode(self, index: TensorLike) -> tf.Tensor:
        """The vectors `[..., D]` that indices `[..., stages * blocks]` stand for."""
        if not hasattr(self, "codebook"):
            raise ValueError("Quantizer: there is no codebook until it is called or assigned one")
        codes = lookup_codes(index, self.codebook)
        rows = tf.reshape(codes, [-1, *self.codebook.shape[::2]])
        return tf.cast(like_vectors(self._join(rows), codes[..., 0]), self._input_dtype)

    def initialize_from(self, x: TensorLike, key: Seed = None) -> tf.Operation:
        """The op that sets the codes to vectors of `x` `[..., D]`, spread by `start_codebook`."""
        residual, key, stages = self._slices(self._checked(x)), as_key(key), []
        for stage in range(self.stages):
            keys = split_key(fold_in(key, stage), self.blocks)
            blocks = zip(tf.unstack(residual, axis=1), keys, strict=True)
            stages.append(tf.stack([start_codebook(b, self.num_codes, seed=k) for b, k in blocks]))
            residual -= search.nearest_code(residual, stages[-1], scales=self._scales).quantized
        return self.assign(tf.concat(stages, 0))

    def assign(self, codebook: TensorLike) -> tf.Operation:
        """The op that replaces the codebook, and starts its moving averages afresh."""
        if not hasattr(self, "codebook"):
            codebook = ArgumentChecker("Quantizer").floats("codebook", codebook, "M K D")
            self._create_variables(codebook.shape.as_list()[-1], codebook.dtype)
        codebook = widened(tf.convert_to_tensor(codebook, dtype_hint=self.codebook.dtype))
        if self._decay is None:
            return tf.group(self.codebook.assign(codebook))
        return self._store(learning.CodebookState(codebook, tf.ones_like(self.counts), codebook))

    def _checked(self, x: TensorLike) -> tf.Tensor:
        check = ArgumentChecker("Quantizer")
        x = check.floats("x", x, "... D")
        width = tf.dimension_value(x.shape[-1])
        if not width or width % self.blocks:
            raise check.error("x", f"of a known width that {self.blocks} blocks divide", x.shape)
        self._create_variables(width // self.blocks, x.dtype)
        return check.tensor("x", x, f"... {self.blocks * self.codebook.shape[-1]}")

    @snt.once
    def _create_variables(self, width: int, dtype: tf.DType) -> None:
        self._input_dtype, dtype = dtype, working_dtype(dtype)
        shape, limit = [self.stages * self.blocks, self.num_codes, width], math.sqrt(3 / width)
        start = tf.random_uniform(shape, -limit, limit, dtype)
        variable = tf.compat.v2.Variable
        self.codebook = variable(start, trainable=self._decay is None, name="codebook")
        if self._decay is not None:
            self.counts = variable(tf.ones(shape[:2], dtype), trainable=False, name="counts")
            self.sums = variable(start, trainable=False, name="sums")

    def _slices(self, x: tf.Tensor) -> tf.Tensor:
        """`[..., D]` as `[N, blocks, D / blocks]`, in the codebook's precision."""
        return tf.reshape(widened(x), [-1, self.blocks, self.codebook.shape[-1]])

    def _join(self, codes: tf.Tensor) -> tf.Tensor:
        """`[N, stages * blocks, D / blocks]` as `[N, D]`: blocks side by side, stages summed."""
        width = self.blocks * self.codebook.shape[-1]
        return tf.reduce_sum(tf.reshape(codes, [-1, self.stages, width]), 1)

    def _explore(self, x: tf.Tensor, codes: tf.Tensor, key: tf.Tensor) -> search.Assignment:
        scales = self._scales
        if self._num_samples is None:
            return search.random_near_code(x, codes, self._top_k, scales=scales, seed=key)
        return search.soft_code(
            x, codes, self._num_samples, temperature=self._temperature, scales=scales, seed=key
        )

    def _update(
        self, vectors: tf.Tensor, one_hot: tf.Tensor, codebook: tf.Tensor, key: tf.Tensor
    ) -> tf.Operation:
        state = learning.CodebookState(codebook, self.counts, self.sums)
        state = learning.ema_codebook(
            vectors, one_hot, *state, decay=self._decay, epsilon=self._epsilon
        )
        if self._restart_below:
            state = learning.restart_dead_codes(
                vectors, *state, threshold=self._restart_below, seed=key
            )
        update = self._store(state)
        if not tf.executing_eagerly():
            tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, update)
        return update

    def _store(self, state: learning.CodebookState) -> tf.Operation:
        with tf.control_dependencies(list(state)):
            pairs = zip((self.codebook, self.counts, self.sums), state, strict=True)
            return tf.group([variable.assign(value) for variable, value in pairs])
