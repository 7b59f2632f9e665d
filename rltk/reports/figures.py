"""What all figures share: their look, plain-text labels and saving.

Matplotlib is imported on first use, and never through pyplot, so nothing here needs a display.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rltk.errors import UserError
from rltk.files import atomic_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Without a date, the same figure gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "png": {},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
}
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "0.9",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "pdf.fonttype": 42,  # Many publishers refuse the default Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "rltk",
    "text.parse_math": False,
    "text.usetex": False,
}
# Okabe and Ito's palette for colour-blind readers, without its faint yellow.
_COLOURS = ("#0072B2", "#E69F00", "#000000", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"
# Control characters, surrogates and non-characters: no font has them, and XML forbids most.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@contextlib.contextmanager
def new_figure(width: float, height: float) -> Iterator["Figure"]:
    """A figure, sized in inches. What is drawn inside the block has rltk's look."""
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):
        yield Figure(figsize=(width, height), layout="constrained")


def line_style(index: int) -> dict[str, Any]:
    """The colour, dashes and marker of a line; the last two tell lines apart in grey."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4,
    }


def label_steps(axes: "Axes", label: str = "Steps") -> None:
    """Labels the x axis, with ticks such as 50k and 1.5M."""
    from matplotlib.ticker import EngFormatter, MaxNLocator

    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep="", useMathText=False))


def metric_label(metric: str) -> str:
    """`episode_return` as `Episode return`."""
    words = metric.replace("_", " ").strip()
    return words[:1].upper() + words[1:]


def figure_format(path: Path) -> str:
    """The format that the suffix of `path` asks for."""
    name = path.suffix.lower().removeprefix(".")
    if name not in _METADATA:
        raise UserError(f"cannot save a figure as {path}; end the name in .png, .pdf or .svg")
    return name


def save_figure(figure: "Figure", path: Path, *, dpi: int = 300) -> None:
    """Writes `figure` atomically, as PNG, PDF or SVG according to the suffix of `path`."""
    import matplotlib
    from matplotlib.text import Text

    name = figure_format(path)
    with matplotlib.rc_context(_STYLE), atomic_file(path) as file:
        for text in figure.findobj(Text):
            text.set_text(_UNPRINTABLE.sub(_stand_in, text.get_text()))
        figure.savefig(file, format=name, dpi=dpi, metadata=_METADATA[name])


def _stand_in(match: re.Match[str]) -> str:
    return " " if match[0].isspace() else "\N{REPLACEMENT CHARACTER}"
