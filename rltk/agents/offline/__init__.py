"""Agents that are made for logged data. `rltk.offline` trains them on it."""
