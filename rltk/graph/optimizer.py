"""Gradient steps that can run inside a compiled loop."""

from collections.abc import Iterable, Sequence

import tensorflow.compat.v1 as tf

from rltk.graph.types import TensorLike


class Optimizer:
    """A `tf.train` optimiser bound to its variables, with a limit on the gradient's norm.

    Its slots are made at once, since a loop cannot make them.

    Args:
        optimizer: For a schedule, give it a function as its learning rate.
        variables: The variables to train.
        max_grad_norm: Limit on the global norm; 0 for none.
    """

    def __init__(
        self,
        optimizer: tf.train.Optimizer,
        variables: Sequence[tf.Variable],
        max_grad_norm: float = 0.0,
    ) -> None:
        self.variables = list(variables)
        self._optimizer = optimizer
        self._max_grad_norm = max_grad_norm
        optimizer.apply_gradients([(tf.zeros_like(v), v) for v in self.variables])

    def gradients(self, loss: tf.Tensor) -> list[tf.Tensor]:
        """The gradient of a scalar `loss` for each of `variables`."""
        gradients = tf.gradients(loss, self.variables, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in gradients]

    def minimize(self, loss: tf.Tensor, after: Iterable[tf.Operation] = ()) -> tf.Tensor:
        """As `apply`, with the gradients of a scalar `loss`."""
        return self.apply(self.gradients(loss), after)

    def apply(
        self, gradients: Sequence[TensorLike], after: Iterable[tf.Operation] = ()
    ) -> tf.Tensor:
        """The norm of `gradients` before clipping; evaluating it runs `after`, then the step.

        The gradients follow the order of `variables`, and may be placeholders.
        """
        gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
        norm = tf.global_norm(gradients)
        if self._max_grad_norm:
            scale = self._max_grad_norm / tf.maximum(norm, self._max_grad_norm)
            gradients = [gradient * scale for gradient in gradients]
        # Waiting for the norm means that no weight changes while a gradient still needs it.
        with tf.control_dependencies([norm, *after]):
            step = self._optimizer.apply_gradients(zip(gradients, self.variables, strict=True))
        with tf.control_dependencies([step]):
            return tf.identity(norm)


def after_running(ops: Iterable[TensorLike], metrics: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """`metrics`, each of which first runs `ops`: what `Learner.update` returns."""
    with tf.control_dependencies(list(ops)):
        return {name: tf.identity(value) for name, value in metrics.items()}
