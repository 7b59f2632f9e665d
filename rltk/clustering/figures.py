"""The picture of a Gaussian mixture over its data."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rltk.reports.figures import line_style, new_figure, save_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_POINTS = 5000
_MAX_LEGEND_ENTRIES = 12


def draw_mixture(
    data: np.ndarray,
    names: Sequence[str],
    labels: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    *,
    path: Path,
) -> None:
    """Saves a histogram of one column, or else the two columns that best separate the components.

    `data` is `[N, D]`, and `labels` `[N]` are its most likely components.
    """
    with new_figure(6.4, 4.4) as figure:
        axes = figure.subplots()
        if data.shape[1] == 1:
            _draw_densities(axes, data[:, 0], means[:, 0], variances[:, 0], weights)
            axes.set(xlabel=names[0], ylabel="Density")
        else:
            between = weights @ np.square(means - weights @ means)
            pair = np.sort(np.argsort(-between / (weights @ variances), kind="stable")[:2])
            _draw_ellipses(axes, data[:, pair], labels, means[:, pair], variances[:, pair], weights)
            axes.set(xlabel=names[pair[0]], ylabel=names[pair[1]])
            axes.set_title("Components at two standard deviations")
        if len(weights) <= _MAX_LEGEND_ENTRIES:
            figure.legend(loc="outside right upper", title="Component: weight")
    save_figure(figure, path, dpi=120)


def _draw_densities(
    axes: "Axes", values: np.ndarray, means: np.ndarray, variances: np.ndarray, weights: np.ndarray
) -> None:
    edges = np.histogram_bin_edges(values, int(np.clip(np.sqrt(len(values)), 10, 100)))
    axes.hist(values, edges.tolist(), density=True, color="0.85")
    grid = np.linspace(edges[0], edges[-1], 1000)[:, None]
    curves = np.exp(-0.5 * np.square(grid - means) / variances) / np.sqrt(2 * np.pi * variances)
    axes.plot(grid, curves @ weights, color="0.55", linewidth=3, label="All")
    for index, weight in enumerate(weights):
        axes.plot(grid, weight * curves[:, index], **_style(index, weight))


def _draw_ellipses(
    axes: "Axes",
    points: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
) -> None:
    shown = np.random.default_rng(0).permutation(len(points))[:_MAX_POINTS]
    colours = [line_style(label)["color"] for label in labels[shown]]
    axes.scatter(points[shown, 0], points[shown, 1], s=6, c=colours, alpha=0.35, linewidths=0)
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.stack([np.cos(angles), np.sin(angles)], 1)
    for index, weight in enumerate(weights):
        outline = means[index] + 2 * np.sqrt(variances[index]) * circle
        axes.plot(*outline.T, **_style(index, weight))


def _style(index: int, weight: float) -> dict[str, Any]:
    return line_style(index) | {"marker": "", "label": f"{index}: {weight:.3f}"}
