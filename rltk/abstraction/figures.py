"""Pictures of clusters, and of the MDP between them."""

import collections
from pathlib import Path
from typing import Any

import numpy as np

from rltk.reports.figures import new_figure, save_figure

_MAX_CLUSTERS = 48
_EXAMPLES = 5
_CLUSTERS_IN_A_ROW = 4
_MAX_NODES = 48
# With more nodes, only the planned action's edges can be told apart.
_MAX_NODES_WITH_ALL_EDGES = 12
_LEAST_EDGE_PROB = 0.2


def draw_clusters(states: np.ndarray, clusters: np.ndarray, path: Path) -> None:
    """Saves the mean and examples of the `states` `[N, ...]` in each of the largest clusters."""
    numbers, counts = np.unique(clusters, return_counts=True)
    shown = np.argsort(-counts, kind="stable")[:_MAX_CLUSTERS]
    strips = [_strip(states[clusters == numbers[index]]) for index in shown]
    columns = min(len(shown), _CLUSTERS_IN_A_ROW)
    rows, (height, width) = -(-len(shown) // columns), strips[0].shape
    limits = {"vmin": np.nanmin(strips), "vmax": np.nanmax(strips)}
    size = max(2.4 * columns, 5), 0.5 + rows * (0.3 + min(2.3 * height / width, 2.5))
    with new_figure(*size) as figure:
        panels = figure.subplots(rows, columns, squeeze=False).ravel()
        for axes in panels:
            axes.set_axis_off()
        for axes, index, strip in zip(panels, shown, strips, strict=False):
            axes.imshow(strip, interpolation="nearest", **limits)
            axes.set_title(f"Cluster {numbers[index]}: {counts[index]:,} rows", fontsize=8)
        figure.suptitle(f"{len(shown)} of {len(numbers)} clusters: the mean state, then examples")
    save_figure(figure, path, dpi=110)


def _strip(states: np.ndarray) -> np.ndarray:
    """The mean picture and examples side by side, with NaN between them."""
    if states.ndim == 4 and states.dtype == bool:
        # Each channel is a kind of object, and gets a colour.
        states = (states * np.arange(1, states.shape[3] + 1)).max(3)
    elif states.ndim == 4:
        states = states.mean(3)
    elif states.ndim != 3:
        flat = states.reshape(len(states), -1).astype(float)
        side = int(np.ceil(np.sqrt(flat.shape[1])))
        padding = [(0, 0), (0, side * side - flat.shape[1])]
        states = np.pad(flat, padding, constant_values=np.nan).reshape(-1, side, side)
    gap = 1 + states.shape[2] // 16
    strip = np.full((1 + _EXAMPLES, states.shape[1], states.shape[2] + gap), np.nan)
    strip[0, :, :-gap], strip[1 : 1 + len(states), :, :-gap] = states.mean(0), states[:_EXAMPLES]
    return np.hstack(list(strip))


def draw_mdp(
    transitions: np.ndarray,
    endings: np.ndarray,
    q_values: np.ndarray,
    mass: np.ndarray,
    path: Path,
    first_action: int = 0,
) -> None:
    """Saves the clusters with most `mass` `[K]` as a graph, coloured by value."""
    values, planned = q_values.max(1), q_values.argmax(1)
    nodes = np.argsort(-mass, kind="stable")[: min(np.count_nonzero(mass), _MAX_NODES)]
    nodes = nodes[np.argsort(values[nodes], kind="stable")]
    turns = np.exp(1j * (np.pi - 2 * np.pi * np.arange(len(nodes)) / len(nodes)))
    positions = dict(zip(nodes, turns, strict=True))
    is_small = len(nodes) <= _MAX_NODES_WITH_ALL_EDGES
    edges = collections.defaultdict(list)
    for node in nodes:
        for action in range(len(transitions)) if is_small else [planned[node]]:
            probs = (1 - endings[node, action]) * transitions[action, node, nodes]
            for target in nodes[probs >= _LEAST_EDGE_PROB]:
                edges[node, target].append(action)
    radius = 17 if is_small else 9
    with new_figure(7.4, 6.4) as figure:
        axes = figure.subplots()
        axes.set(xlim=(-1.35, 1.35), ylim=(-1.35, 1.35), aspect="equal")
        axes.set_axis_off()
        for (node, target), actions in edges.items():
            colour = "black" if planned[node] in actions else "0.6"
            start, end = positions[node], positions[target]
            where = 1.24 * start
            if node != target:
                arrow: dict[str, Any] = {"arrowstyle": "-|>", "color": colour}
                arrow |= {"connectionstyle": "arc3,rad=0.15"}
                arrow |= {"shrinkA": radius, "shrinkB": radius, "lw": 1.2 if is_small else 0.5}
                axes.annotate("", (end.real, end.imag), (start.real, start.imag), arrowprops=arrow)
                where = start + (end - start) * (0.3 - 0.063j) if is_small else 1.12 * start
            text = ",".join(str(action + first_action) for action in actions)
            text = f"stay: {text}" if node == target else text
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.text(where.real, where.imag, text, c=colour, ha="center", va="center", bbox=box)
        rings = np.where(endings[nodes, planned[nodes]] > 0.5, "#0072B2", "white")
        style: dict[str, Any] = {"cmap": "Wistia", "edgecolors": rings, "linewidths": 2}
        dots = axes.scatter(turns.real, turns.imag, (1.8 * radius) ** 2, values[nodes], **style)
        for node, position in positions.items():
            axes.text(position.real, position.imag, str(node), ha="center", va="center", fontsize=7)
        figure.colorbar(dots, label="Value", shrink=0.6)
        axes.set_title(
            f"{len(nodes)} of {np.count_nonzero(mass)} clusters. Edges name their actions, and the "
            "plan's are black.\nA ring marks a planned action that ends the episode."
        )
    save_figure(figure, path, dpi=110)
