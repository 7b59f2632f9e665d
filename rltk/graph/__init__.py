"""Tools for v1 graphs: collections, target updates, gradients, keys, checks and summaries."""

from rltk.graph.adaptation import adapt
from rltk.graph.checks import ArgumentChecker, checked_arguments
from rltk.graph.collections import freeze_collection, maybe_freeze_updates, scope_variables
from rltk.graph.gradients import (
    TrustRegionStep,
    clip_gradient,
    conjugate_gradients,
    fisher_product,
    trust_region_step,
)
from rltk.graph.indexing import batched_index, where_rows
from rltk.graph.keys import as_key, fold_in, make_key, split_key
from rltk.graph.nests import map_leaves
from rltk.graph.optimizer import Optimizer, after_running
from rltk.graph.schedules import schedule
from rltk.graph.shapes import best_effort_shape
from rltk.graph.summaries import (
    MovingAverage,
    MovingSummaries,
    moving_average,
    moving_summary,
    parameter_summaries,
)
from rltk.graph.targets import periodic_target_update, periodically, update_target
from rltk.graph.types import LossOutput, TimeStep, Transition
from rltk.graph.variables import enable_sonnet, state_variable

enable_sonnet()

__all__ = [
    "ArgumentChecker",
    "LossOutput",
    "MovingAverage",
    "MovingSummaries",
    "Optimizer",
    "TimeStep",
    "Transition",
    "TrustRegionStep",
    "adapt",
    "after_running",
    "as_key",
    "batched_index",
    "best_effort_shape",
    "checked_arguments",
    "clip_gradient",
    "conjugate_gradients",
    "enable_sonnet",
    "fisher_product",
    "fold_in",
    "freeze_collection",
    "make_key",
    "map_leaves",
    "maybe_freeze_updates",
    "moving_average",
    "moving_summary",
    "parameter_summaries",
    "periodic_target_update",
    "periodically",
    "schedule",
    "scope_variables",
    "split_key",
    "state_variable",
    "trust_region_step",
    "update_target",
    "where_rows",
]
