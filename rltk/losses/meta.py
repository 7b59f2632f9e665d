"""The loss of model-agnostic meta-learning (Finn et al., 2017)."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk.graph import LossOutput, adapt, checked_arguments
from rltk.graph.nests import as_tensors, leaves, map_leaves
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
        support, query = as_tensors(support), as_tensors(query)
        sizes = [_task_counts(support), _task_counts(query)]
        if len(sizes[0]) != 1 or not (count := next(iter(sizes[0]))):
            raise check.error("support", "of one known number of tasks above 0", sizes[0])
        if sizes[1] != sizes[0]:
            raise check.error("query", f"of {count} tasks", sizes[1])

        def solve(task: int) -> tuple[tf.Tensor, Nest]:
            shown, asked = map_leaves(lambda part: part[task], (support, query))
            adapted = adapt(lambda x: loss(x, shown), weights, rate, steps, first_order=first_order)
            return check.floats("loss", loss(adapted, asked), ""), adapted

        losses, adapted = zip(*map(solve, range(count)), strict=True)
        return LossOutput(tf.stack(losses), MAMLExtra(list(adapted)))


def _task_counts(nest: Nest) -> set[int | None]:
    return {part.shape.as_list()[0] if part.shape.rank else None for part in leaves(nest)}
