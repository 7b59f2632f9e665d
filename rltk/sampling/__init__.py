"""Builders that draw."""

from rltk.sampling.greedy import epsilon_greedy, greedy, mask_values

__all__ = ["epsilon_greedy", "greedy", "mask_values"]
