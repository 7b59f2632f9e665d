"""Published points, to draw beside one's own curves."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rltk.errors import UserError
from rltk.tables import read_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Points = list[tuple[float, float, float]]
"""The step, value and deviation of each point."""
_MARKERS = "xP*"


def read_reference(path: Path) -> dict[str, Points]:
    """The points of a table with `step`, `value`, and perhaps `deviation` and `label`, by label."""
    table = read_table(path)
    step, value, deviation, label = map(table.find_column, ("step", "value", "deviation", "label"))
    if step is None or value is None or not table.rows:
        raise UserError(f"{path} needs the columns step and value, and a row below them")
    deviations = [None] * len(table.rows) if deviation is None else table.numbers(deviation)
    series: dict[str, Points] = {}
    for row, x, y, spread in zip(
        table.rows, table.numbers(step), table.numbers(value), deviations, strict=True
    ):
        if x is None or y is None:
            raise UserError(f"{table.where(row, step if x is None else value)}: expected a number")
        name = "" if label is None else row.cells[label]
        series.setdefault(name or "Reference", []).append((x, y, abs(spread or 0)))
    return series


def draw_reference(axes: "Axes", points: Points, index: int) -> Any:
    """Draws one series as grey markers with bars, and returns its entry for a legend."""
    steps, values, deviations = zip(*points, strict=True)
    marker = _MARKERS[index % len(_MARKERS)]
    return axes.errorbar(
        steps, values, deviations, fmt=marker, color="0.35", capsize=2, linewidth=0.8
    )
