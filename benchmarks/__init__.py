"""Measurements of rltk. Run them from the checkout: `python -m benchmarks.speed`."""
