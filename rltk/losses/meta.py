"""The loss of model-agnostic meta-learning (Finn et al., 2017)."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import LossOutput, adapt, checked_arguments
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest, TensorLike


class MAMLExtra(NamedTuple):
    """The adapted `weights`: a list with one nest for each task."""

    weights: list[Nest]


def maml(
    loss: Callable[[Nest, Nest], tf.Tensor],
    weights: Nest,
    support: Nest,
    query: Nest,
    rate: TensorLike,
    steps: int = 1,
    *,
    first_order: bool = False,
    name: str | None = None,
) -> LossOutput:
    """`[B]`: each task's loss on its `query`, after `rltk.graph.adapt` on its `support`.

    Args:
        loss: From a nest like `weights`, and one task's support or query, to a scalar.
        weights: A nest of float tensors or variables. Gradients reach them through the adaptation.
        support: A nest of `[B, ...]` tensors. The tasks are unrolled, so `B` must be static.
        query: Likewise.
        rate: The scalar rate of adaptation.
        steps: Its gradient steps.
        first_order: Leave out second derivatives.
        name: Name scope.
    """
    with checked_arguments("maml", name) as check:
        support = map_leaves(lambda x: check.tensor("support", x, "B ..."), support)
        query = map_leaves(lambda x: check.tensor("query", x, "B ..."), query)
        shapes = [part.shape for part in leaves((support, query))]
        if not (count := max((shape.as_list()[0] or 0 for shape in shapes if shape), default=0)):
            raise check.error("support", "of a known number of tasks above 0", shapes)

        def solve(task: int) -> tuple[tf.Tensor, Nest]:
            shown, asked = map_leaves(lambda part: part[task], (support, query))
            adapted = adapt(lambda x: loss(x, shown), weights, rate, steps, first_order=first_order)
            return check.floats("loss", loss(adapted, asked), ""), adapted

        losses, adapted = zip(*map(solve, range(count)), strict=True)
        return LossOutput(tf.stack(losses), MAMLExtra(list(adapted)))
