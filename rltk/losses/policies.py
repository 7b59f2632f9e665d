"""The `policy` argument of a loss: a distribution, logits, or a nest of independent ones."""

from typing import Any, TypeAlias

import tensorflow.compat.v1 as tf

from rltk.graph import ArgumentChecker
from rltk.graph.indexing import pick
from rltk.graph.types import Nest
from rltk.sampling import Categorical

PolicyLike: TypeAlias = Any
"""A distribution of `rltk.sampling` or TFP, a tensor of logits, or a nest of these."""


class CheckedPolicy:
    """The joint distribution of a policy's parts, held to one batch `shape`, such as `"T B"`."""

    def __init__(
        self, check: ArgumentChecker, argument: str, policy: PolicyLike, shape: str
    ) -> None:
        self._check, self._argument, self._structure, self._shape = check, argument, policy, shape
        self._parts = [self._part(*numbered) for numbered in enumerate(tf.nest.flatten(policy))]
        if not self._parts:
            raise check.error(argument, "a distribution or logits", policy)

    def log_prob(self, actions: Nest) -> tf.Tensor:
        """The log-probability of `actions`, a nest like the policy, which are held constant."""
        if not tf.nest.is_nested(self._structure):
            return self._part_log_prob(self._parts[0], actions)
        try:
            tf.nest.assert_same_structure(self._structure, actions, check_types=False)
        except ValueError as error:
            expected = f"nested as `{self._argument}` is"
            raise self._check.error("actions", expected, type(actions).__name__) from error
        return tf.add_n(list(map(self._part_log_prob, self._parts, tf.nest.flatten(actions))))

    def entropy(self) -> tf.Tensor:
        """The entropy in nats."""
        if not all(hasattr(part, "entropy") for part in self._parts):
            raise self._check.error(self._argument, "a policy with an entropy", self._kinds())
        return tf.add_n([self._per_example(part.entropy()) for part in self._parts])

    def entropy_bonus(self, normalize: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """The entropy, as a share of the greatest possible if `normalize`; and in nats."""
        entropy = self.entropy()
        if not normalize:
            return entropy, entropy
        if not all(isinstance(part, Categorical) for part in self._parts):
            raise self._check.error(self._argument, "categorical to normalize", self._kinds())
        counts = tf.stack([tf.shape(part.logits)[-1] for part in self._parts])
        greatest = tf.reduce_sum(tf.log(tf.cast(counts, entropy.dtype)))
        return tf.math.divide_no_nan(entropy, greatest), entropy

    def _part(self, index: int, part: PolicyLike) -> Any:
        if hasattr(part, "log_prob"):
            return part
        # Each part has its own number of actions.
        shape = f"{self._shape} A{index or ''}"
        return Categorical(self._check.floats(self._argument, part, shape))

    def _part_log_prob(self, part: Any, actions: Nest) -> tf.Tensor:
        if not isinstance(part, Categorical):
            actions = tf.stop_gradient(actions) if tf.is_tensor(actions) else actions
            return self._per_example(part.log_prob(actions))
        # Picking here, rather than in `log_prob`, names this loss if an action is wrong.
        self._per_example(part.log_probs[..., 0])
        actions = self._check.integers("actions", actions, self._shape)
        return tf.cast(pick(self._check, "actions", part.log_probs, actions), self._check.dtype)

    def _per_example(self, values: tf.Tensor) -> tf.Tensor:
        return self._check.floats(self._argument, values, self._shape)

    def _kinds(self) -> str:
        return ", ".join(type(part).__name__ for part in self._parts)
