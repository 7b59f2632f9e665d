"""Learning from a rollout: its bootstrap values, and several passes in shuffled minibatches."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from rltk.agents.base import Metrics
from rltk.errors import UserError
from rltk.graph import fold_in, split_key
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.memory import require_memory
from rltk.replay import merge_time
from rltk.sampling.shuffles import shuffled_indices

# For each row in each epoch: its place, and what a round of the shuffle makes of it.
_SHUFFLE_BYTES = 24


def bootstrap_values(
    value: Callable[[Nest], tf.Tensor], reached: Nest, truncated: tf.Tensor
) -> tf.Tensor:
    """`[T, B]` values of the states that a rollout reached, where its targets need them.

    Only the last step's and the `truncated` ones are right, so most rollouts need one small pass.

    Args:
        value: Maps a nest of `[N, ...]` to `[N]` values.
        reached: A nest of `[T, B, ...]`.
        truncated: Bool `[T, B]`.
    """
    return tf.cond(
        tf.reduce_any(truncated[:-1]),
        lambda: tf.reshape(value(merge_time(reached)), truncated.shape),
        lambda: tf.broadcast_to(value(map_leaves(lambda x: x[-1], reached)), truncated.shape),
    )


def run_epochs(
    step: Callable[[Any, TensorLike, tf.Tensor], Metrics],
    batch: Any,
    key: TensorLike,
    epochs: int,
    minibatches: int,
    *,
    axis: int = 0,
    remake: Callable[[], Any] | None = None,
    remade: Sequence[str] = (),
) -> Metrics:
    """The mean metrics of `step(minibatch, key, index)` on shuffled minibatches, in a graph loop.

    Args:
        step: Takes one gradient step. It ends the loop early by giving a `stopped_early` of 1, and
            is then not counted among the `gradient_steps`.
        batch: A nest whose rows are along `axis`. `minibatches` must divide their number.
        key: A stateless key.
        epochs: Passes over `batch`.
        minibatches: Steps in each pass.
        axis: The axis to shuffle and split.
        remake: Gives `batch`, a named tuple, again before each epoch after the first.
        remade: The fields to take from it.
    """
    count = leaves(batch)[0].shape.as_list()[axis]
    if count % minibatches:
        raise ValueError(f"run_epochs: {minibatches} `minibatches` do not divide {count} rows")
    advice = "lower --epochs, --rollout_length or --num_envs"
    require_memory("shuffling for every epoch", _SHUFFLE_BYTES * epochs * count, advice)
    shuffle_key, step_key = split_key(key)
    orders = tf.reshape(shuffled_indices(count, epochs, shuffle_key), [epochs * minibatches, -1])

    def take(index: tf.Tensor, targets: Nest) -> Metrics:
        rows, whole = tf.gather(orders, index), batch._replace(**targets) if targets else batch
        part = map_leaves(lambda x: tf.gather(x, rows, axis=axis), whole)
        return step(part, fold_in(step_key, index), index)

    def targets_in(batch: Any) -> dict[str, tf.Tensor]:
        return {name: getattr(batch, name) for name in remade}

    def learn(index: tf.Tensor, sums: Metrics, targets: Nest) -> Any:
        if remake:
            opens_epoch = (index > 0) & tf.equal(index % minibatches, 0)
            targets = tf.cond(opens_epoch, lambda: targets_in(remake()), targets.copy)
        # The targets must be read in full before the step changes the weights.
        with tf.control_dependencies(list(targets.values())):
            metrics = take(tf.identity(index), targets)
        return index + 1, {name: sums[name] + metrics[name] for name in sums}, targets

    def goes_on(index: tf.Tensor, sums: Metrics, _: Nest) -> tf.Tensor:
        return (index < epochs * minibatches) & (sums.get("stopped_early", 0) < 1)

    # The loop has to know the metrics' names; this trace is never run.
    trace = tf.function(lambda index: take(index, {}), autograph=False).get_concrete_function(
        tf.TensorSpec([], tf.int32)
    )
    start = (0, dict.fromkeys(trace.structured_outputs, 0.0), targets_in(batch) if remake else {})

    def loop() -> Any:
        return tf.while_loop(goes_on, learn, start, parallel_iterations=1)

    # TF1's own kind of loop cannot hold these gradients, and a function never uses that kind.
    is_modern = tf.control_flow_v2_enabled() or tf.compat.v2.inside_function()
    tried, sums, _ = loop() if is_modern else tf.function(loop, autograph=False)()
    tried = tf.cast(tried, tf.float32)
    taken = tried - sums.pop("stopped_early", 0.0)
    return {name: total / tried for name, total in sums.items()} | {"gradient_steps": taken}


def require_equal_minibatches(minibatches: int, count: int, rows: str = "steps") -> None:
    """Raises `UserError` unless `minibatches` divides a rollout's `count` of `rows`."""
    if count % minibatches:
        raise UserError(f"--minibatches={minibatches} does not divide a rollout's {count} {rows}")
