"""Pictures of an autoencoder's reconstructions and of the codes it uses."""

import math
from pathlib import Path

import numpy as np

from rltk.reports.figures import line_style, new_figure, save_figure

_COLUMNS = 12
_MAX_LEGEND_ENTRIES = 8


def draw_reconstructions(originals: np.ndarray, outputs: np.ndarray, path: Path) -> None:
    """Saves each image above its reconstruction. Both are `[N, H, W, 1 or 3]`, from 0 to 1."""
    columns, rows = min(len(originals), _COLUMNS), math.ceil(len(originals) / _COLUMNS)
    with new_figure(max(0.8 * columns, 4), 0.4 + 1.6 * rows) as figure:
        panels = figure.subplots(rows, columns, squeeze=False).ravel()
        for axes in panels:
            axes.set_axis_off()
        for axes, original, output in zip(panels, originals, outputs, strict=False):
            pair = np.concatenate([original, output])
            axes.imshow(pair, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        figure.suptitle("Held-out images, each above its reconstruction")
    save_figure(figure, path, dpi=120)


def draw_code_use(shares: np.ndarray, path: Path) -> None:
    """Saves the `[codebooks, K]` shares of the codes, from the most used to the least."""
    with new_figure(6.4, 3.6) as figure:
        axes = figure.subplots()
        for index, row in enumerate(shares):
            used = np.sort(row[row > 0])[::-1]
            label = f"Codebook {index}: {len(used):,} of {len(row):,} used"
            ranks, spacing = np.arange(1, len(used) + 1), len(used) // 32 + 1
            axes.plot(ranks, used, label=label, markevery=spacing, **line_style(index))
        axes.axhline(1 / shares.shape[1], color="0.6", linewidth=1, label="Even use")
        axes.set(xlabel="Codes, by use", ylabel="Share of held-out vectors", yscale="log")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in "25" else "")
        axes.set_xlim(0, shares.shape[1] + 1)
        if len(shares) <= _MAX_LEGEND_ENTRIES:
            axes.legend()
    save_figure(figure, path, dpi=100)
