"""The picture of one run's progress."""

import math
from collections.abc import Sequence
from pathlib import Path

from rltk.reports.figures import label_steps, line_style, metric_label, new_figure, save_figure

_MAX_MARKED_POINTS = 30


def draw_curve(
    rows: list[dict[str, float]], path: Path, metrics: Sequence[str], title: str
) -> None:
    """Saves a figure with one panel for each of `metrics` that has a finite value.

    Args:
        rows: Each has `"step"`, and any of the metrics.
        path: A `.png`, `.pdf` or `.svg` file.
        metrics: The names to draw, from the top down.
        title: Plain text above the panels.
    """
    found = {
        name: [(row["step"], row[name]) for row in rows if math.isfinite(row.get(name, math.nan))]
        for name in metrics
    }
    curves = {name: points for name, points in found.items() if points}
    count = max(len(curves), 1)
    with new_figure(6.4, 1.2 + 1.8 * count) as figure:
        panels = figure.subplots(count, sharex=True, squeeze=False)[:, 0]
        for axes, (name, points) in zip(panels, curves.items(), strict=False):
            style = line_style(0)
            if len(points) > _MAX_MARKED_POINTS:
                style["marker"] = ""
            axes.plot(*zip(*points, strict=True), **style)
            axes.set_ylabel(metric_label(name))
        if not curves:
            panels[0].text(0.5, 0.5, "Nothing logged yet", ha="center")
            panels[0].set_axis_off()
        panels[0].set_title(title)
        label_steps(panels[-1])
        figure.align_ylabels()
    save_figure(figure, path, dpi=100)
