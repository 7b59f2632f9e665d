"""Tools for v1 graphs: collections, target updates, keys, checks, schedules and summaries."""

from rltk.graph.checks import ArgumentChecker, checked_arguments
from rltk.graph.collections import freeze_collection, maybe_freeze_updates, scope_variables
from rltk.graph.indexing import batched_index, where_rows
from rltk.graph.keys import as_key, fold_in, make_key, split_key
from rltk.graph.schedules import schedule
from rltk.graph.summaries import MovingAverage, moving_average, moving_summary, parameter_summaries
from rltk.graph.targets import update_target
from rltk.graph.types import LossOutput, TimeStep, Transition
from rltk.graph.variables import enable_sonnet, state_variable

enable_sonnet()

__all__ = [
    "ArgumentChecker",
    "LossOutput",
    "MovingAverage",
    "TimeStep",
    "Transition",
    "as_key",
    "batched_index",
    "checked_arguments",
    "enable_sonnet",
    "fold_in",
    "freeze_collection",
    "make_key",
    "maybe_freeze_updates",
    "moving_average",
    "moving_summary",
    "parameter_summaries",
    "schedule",
    "scope_variables",
    "split_key",
    "state_variable",
    "update_target",
    "where_rows",
]
