"""Histograms of plain arrays."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rltk.files import PathLike
from rltk.reports.figures import metric_label, new_figure, save_figure


def save_histograms(
    arrays: Sequence[np.ndarray], names: Sequence[str], x_label: str, bins: int, folder: PathLike
) -> list[np.ndarray]:
    """Draws each array's values in `folder/<name>.png`, and returns the counts in its bins."""
    all_counts = []
    for array, name in zip(arrays, names, strict=True):
        values = np.ravel(array).astype(np.float64)
        # Values that differ only by rounding leave no room for bins.
        margin = 0.5 if np.allclose(values.min(), values.max(), rtol=1e-9, atol=0) else 0.0
        margin *= max(1, abs(values.max()))
        counts, edges = np.histogram(values, bins, (values.min() - margin, values.max() + margin))
        with new_figure(4.2, 2.8) as figure:
            axes = figure.subplots()
            axes.stairs(counts, edges, fill=True, color="#0072B2")
            axes.set(title=metric_label(name), xlabel=x_label, ylabel="Count")
        save_figure(figure, Path(folder, f"{name}.png"), dpi=100)
        all_counts.append(counts)
    return all_counts
