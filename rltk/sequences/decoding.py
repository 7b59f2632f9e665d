"""The one decoding loop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker, as_key, checked_arguments, fold_in
from rltk.graph.indexing import pick
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest, Seed, TensorLike
from rltk.sampling import categorical, top_k_logits, top_p_logits
from rltk.sampling.guards import cap_infinity, nan_unless

TokenModel = Callable[[tf.Tensor, Nest], tuple[tf.Tensor, Nest]]
"""From int32 tokens `[B, t]` and a state, at first `None`, to logits `[B, t, V]` and a state."""


class Decoded(NamedTuple):
    """What `decode` gives. No gradient flows through it.

    Attributes:
        tokens: Int32 `[B, P + L]`: the prompt, then new tokens. A stop token repeats to the end.
        log_probs: `[B, L]`, under the model itself, before temperature and filters; 0 after a stop.
        lengths: Int32 `[B]`: the new tokens, up to and with a stop token.
        state: The model's, after the last step that any row took; `()` if it has none.
    """

    tokens: tf.Tensor
    log_probs: tf.Tensor
    lengths: tf.Tensor
    state: Nest


def decode(
    model: TokenModel,
    length: TensorLike,
    *,
    prompt: TensorLike = None,
    start_token: TensorLike = None,
    logits: TensorLike = None,
    batch_size: TensorLike = None,
    state: Nest = None,
    cache_axis: int | None = None,
    prefix: TensorLike = None,
    prefix_length: TensorLike = None,
    temperature: TensorLike = 1.0,
    top_k: TensorLike = None,
    top_p: TensorLike = None,
    stop_tokens: Sequence[int] = (),
    pad_to: TensorLike = None,
    seed: Seed = None,
    name: str | None = None,
) -> Decoded:
    """Draws `length` tokens, one after another, in a graph loop. Tokens are batch-major.

    Give exactly one of `prompt`, `start_token` and `logits`.

    Args:
        model: A `TokenModel`. It gets a whole prompt in one call, and then one token at a time.
        length: L, which may be 0.
        prompt: Integer `[B, P]`, with P at least 1.
        start_token: A scalar that is fed, but not emitted. It needs `batch_size`.
        logits: `[B, V]`, of the first token. The model must have made its variables.
        batch_size: B, for `start_token`.
        state: What the model's first call gets.
        cache_axis: If given, the model returns only its new cache entries, which are joined to the
            state along this axis. XLA cannot compile a state that grows.
        prefix: Integer `[B, G]`: tokens to emit in place of the first draws.
        prefix_length: A scalar or `[B]`: how many of them. By default all.
        temperature: A scalar; 0 is greedy.
        top_k: After the temperature, keep this many tokens; 0 keeps all.
        top_p: And of those, the fewest with this much mass.
        stop_tokens: A row ends with any of these, and the loop ends when all rows have.
        pad_to: At least L, and its stand-in in the result's shapes; the last token repeats.
            XLA needs it if `length` is not a constant.
        seed: `None`, an int or a stateless key.
        name: Name scope.
    """
    with checked_arguments("decode", name) as check:
        starts = {"prompt": prompt, "start_token": start_token, "logits": logits}
        if len(given := [key for key, value in starts.items() if value is not None]) != 1:
            raise check.error("prompt", "given, or else `start_token` or `logits`", given or "none")
        length = tf.cast(check.integers("length", length, "", minimum=0), tf.int32)

        def advance(tokens: tf.Tensor, state: Nest) -> tuple[tf.Tensor, Nest]:
            logits, new = model(tokens, state)
            if cache_axis is not None and state is not None:
                new = map_leaves(lambda *parts: tf.concat(parts, cache_axis), state, new)
            return logits[:, -1], new

        if prompt is not None:
            prompt = tf.cast(check.integers("prompt", prompt, "B P", minimum=0), tf.int32)
            if tf.dimension_value(prompt.shape[1]) == 0:
                raise check.error("prompt", "at least one token long", prompt.shape.as_list())
            logits, state = advance(prompt, state)
        elif start_token is not None:
            start = tf.cast(check.integers("start_token", start_token, "", minimum=0), tf.int32)
            rows = check.integers("batch_size", batch_size, "", minimum=0)
            logits, state = advance(tf.fill([tf.cast(rows, tf.int32), 1], start), state)
        logits = check.floats("logits", logits, "B V")
        size = length
        if pad_to is not None:
            size = tf.cast(check.integers("pad_to", pad_to, "", minimum=1), tf.int32)
            fits = (length > 0) & (length <= size)
            length = check.require("length", length, fits, "from 1 to `pad_to`")
            logits, length = nan_unless(fits, logits), tf.clip_by_value(length, 1, size)
        draw = _drawing(check, temperature, top_k, top_p, as_key(seed))
        force = _forcing(check, prefix, prefix_length)
        stops = tf.constant(list(stop_tokens), tf.int32)
        zeros = tf.zeros_like(logits[:, 0], tf.int32)
        record = tf.tile(zeros[None], [size, 1])

        def step(now: _Loop) -> list[_Loop]:
            token = tf.where_v2(now.is_open, force(now.time, draw(now.time, now.logits)), now.token)
            log_prob = pick(check, "prefix", tf.nn.log_softmax(cap_infinity(now.logits)), token)
            log_prob = tf.where_v2(now.is_open, log_prob, tf.zeros_like(log_prob))
            later = _Loop(
                now.time + 1,
                token,
                now.is_open & ~tf.reduce_any(tf.equal(token[:, None], stops), 1),
                now.lengths + tf.cast(now.is_open, tf.int32),
                tf.tensor_scatter_nd_update(now.tokens, [[now.time]], token[None]),
                tf.tensor_scatter_nd_update(now.log_probs, [[now.time]], log_prob[None]),
                *advance(token[:, None], None if state is None else now.state),
            )
            if state is None and leaves(later.state):
                raise check.error("state", "given with `logits`, since the model has one", None)
            later = later._replace(state=() if state is None else later.state)
            return [map_leaves(tf.ensure_shape, later, shapes)]

        first = _Loop(
            tf.constant(0),
            zeros,
            tf.equal(zeros, 0),
            zeros,
            record,
            tf.cast(record, logits.dtype),
            logits,
            () if state is None else map_leaves(tf.convert_to_tensor, state),
        )
        first = map_leaves(tf.stop_gradient, first)
        shapes = map_leaves(lambda x: x.shape, first)
        if cache_axis is not None:
            shapes = shapes._replace(
                state=map_leaves(lambda x: _growing(x, cache_axis), first.state)
            )
        [last] = tf.while_loop(
            lambda now: (now.time < length) & tf.reduce_any(now.is_open),
            step,
            [first],
            [shapes],
            back_prop=False,
            return_same_structure=True,
        )
        tokens = tf.where_v2(
            tf.range(size) < last.time, tf.transpose(last.tokens), last.token[:, None]
        )
        tokens = tokens if prompt is None else tf.concat([prompt, tokens], 1)
        result = tokens, tf.transpose(last.log_probs), last.lengths, last.state
        return Decoded(*map_leaves(tf.stop_gradient, result))


def sequence_log_probs(
    model: TokenModel, tokens: TensorLike, start_token: TensorLike = 0, *, name: str | None = None
) -> tf.Tensor:
    """`[B, L]`: the log-probability of each of `tokens` `[B, L]`, given those before it."""
    with checked_arguments("sequence_log_probs", name) as check:
        tokens = tf.cast(check.integers("tokens", tokens, "B L"), tf.int32)
        logits, _ = model(after_start(tokens, start_token), None)
        return token_log_probs(logits, tokens)


def after_start(tokens: tf.Tensor, start_token: TensorLike) -> tf.Tensor:
    """The inputs `[B, L]` from which a model predicts `tokens`."""
    return tf.concat([tf.zeros_like(tokens[:, :1]) + start_token, tokens[:, :-1]], 1)


def token_log_probs(logits: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
    """`[...]`, from `logits` `[..., V]`."""
    return -tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tokens, logits=logits)


class _Loop(NamedTuple):
    time: tf.Tensor
    token: tf.Tensor
    is_open: tf.Tensor
    lengths: tf.Tensor
    tokens: tf.Tensor
    log_probs: tf.Tensor
    logits: tf.Tensor
    state: Nest


def _drawing(
    check: ArgumentChecker, temperature: TensorLike, k: TensorLike, p: TensorLike, key: tf.Tensor
) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    heat = check.floats("temperature", temperature, "", minimum=0)

    def draw(time: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        if k is not None:
            logits = top_k_logits(logits, k)
        if p is not None:
            # The temperature decides which tokens hold the mass; it is applied once, in the draw.
            gaps = cap_infinity(logits) - tf.reduce_max(cap_infinity(logits), -1, keepdims=True)
            kept = top_p_logits(gaps / tf.maximum(heat, 1e-20), p)
            logits = tf.where_v2(tf.is_finite(kept), logits, kept)
        return categorical(logits, temperature=temperature, seed=fold_in(key, time))

    return draw


def _forcing(
    check: ArgumentChecker, prefix: TensorLike, count: TensorLike
) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    if prefix is None:
        if count is not None:
            raise check.error("prefix", "given with `prefix_length`", None)
        return lambda time, drawn: drawn
    prefix = tf.cast(check.integers("prefix", prefix, "B G", minimum=0), tf.int32)
    width = tf.shape(prefix)[1]
    if count is None:
        count = width
    else:
        shape = "B" if tf.convert_to_tensor(count).shape.rank else ""
        count = tf.cast(check.integers("prefix_length", count, shape, minimum=0), tf.int32)
        count = check.require("prefix_length", count, count <= width, "at most the prefix's length")
    columns = tf.pad(tf.transpose(prefix), [[0, 1], [0, 0]])
    return lambda time, drawn: tf.where_v2(time < count, columns[tf.minimum(time, width)], drawn)


def _growing(cache: tf.Tensor, axis: int) -> tf.TensorShape:
    sizes = cache.shape.as_list()
    sizes[axis] = None
    return tf.TensorShape(sizes)
