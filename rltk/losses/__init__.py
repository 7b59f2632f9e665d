"""Builders for losses. Each returns `(loss, extra)`, with one loss for each example."""

from rltk.losses.action_values import DoubleQExtra, TDExtra, double_q_learning, q_learning
from rltk.losses.regression import huber

__all__ = ["DoubleQExtra", "TDExtra", "double_q_learning", "huber", "q_learning"]
