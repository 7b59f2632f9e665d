"""Groups of runs side by side: the figure, its numbers and the final scores."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from rltk.errors import UserError
from rltk.files import require_replaceable, user_path, write_text, writing
from rltk.ownership import Ledger, file_digest, owning
from rltk.reports.estimates import STATISTICS, Estimate, Estimator, summarise_curves
from rltk.reports.figures import (
    figure_format,
    label_steps,
    line_style,
    metric_label,
    new_figure,
    save_figure,
)
from rltk.reports.groups import Counts, Group, find_groups
from rltk.reports.reference import Points, draw_reference, read_reference
from rltk.reports.runs import METRICS_FILE, is_run_folder
from rltk.reports.scores import choose_score, describe_scores, runs_csv, scores_csv
from rltk.settings import Settings, setting
from rltk.tables import format_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

Summary = dict[float, Estimate]

# The suffix of each CSV file's name, and the header that version 0.1 gave it.
_HEADERS = {
    "": rb"group,metric,step,n,\w+,low,high,runs,failed,unfinished\n",
    "_scores": rb"group,score,n,\w+,low,high,runs,failed,unfinished\n",
    "_runs": rb"group,run,status,[^,]*,failure\n",
}
# Its figures came from Matplotlib, at 300 dots an inch or without the usual date.
_FIGURES = {
    "png": rb"(?s).{,99}Matplotlib.{,99}pHYs\0\0\.#",
    "pdf": rb"(?s)(?!.*/CreationDate).*Matplotlib",
    "svg": rb"(?s)(?!.*<dc:date>).*Matplotlib",
}


class PlotSettings(Settings):
    """The figure."""

    metric: str = setting("episode_return", "The column of metrics.csv to draw.")
    score: str = setting(
        "",
        "The key of result.json for the table of final scores. Empty: eval_return_mean, or else "
        "the metric.",
    )
    output: str = setting("figure.png", "A .png, .pdf or .svg file; CSV files go beside it.")
    statistic: str = setting(
        "mean", "Summary across runs; iqm is the interquartile mean.", choices=STATISTICS
    )
    confidence: float = setting(
        0.95, "Level of the bootstrap intervals; 0 for none.", minimum=0, maximum=0.999
    )
    seed: int = setting(0, "Seed of the bootstrap.", minimum=0)
    smooth_steps: int = setting(
        0, "Average each run over a trailing window of this many steps; 0 for none.", minimum=0
    )
    max_points: int = setting(500, "Most points in one curve.", minimum=2)
    reference_points: str = setting(
        "",
        "A CSV file of published points to draw too, with the columns step and value, and perhaps "
        "deviation and label.",
    )
    title: str = setting("", "Text above the figure.")
    xlabel: str = setting("Steps", "Label of the x axis.")
    ylabel: str = setting("", "Label of the y axis. Empty: the metric's name.")
    width: float = setting(5.5, "Width in inches.", minimum=2, maximum=30)
    height: float = setting(3.6, "Height in inches.", minimum=2, maximum=30)


def compare_runs(
    arguments: Sequence[str], settings: PlotSettings, note: Callable[[str], None] = print
) -> None:
    """Writes the figure and its three CSV files.

    Args:
        arguments: Groups of run folders, such as `"DQN=runs/dqn_*"`.
        settings: What to draw, and where.
        note: Receives the report: failed runs, the final scores and the files written.
    """
    output = user_path(settings.output)
    figure_format(output)
    if output.with_suffix(".csv").name.lower() == METRICS_FILE and is_run_folder(output.parent):
        raise UserError(f"the numbers of {output} would replace the run's own; choose another name")
    paths = [output.with_name(f"{output.stem}{suffix}.csv") for suffix in _HEADERS]
    with writing(output):
        released = _unrecorded_outputs(output, paths)
    others = [path for path in (output, *paths) if path not in released]
    require_replaceable(others, "choose another --output")
    reference = settings.reference_points
    series = read_reference(user_path(reference)) if reference else {}
    groups = find_groups(arguments, note)
    estimator = Estimator(settings.statistic, settings.confidence, settings.seed)
    summaries = [_summarise(group, estimator, settings, note) for group in groups]
    _check_something_to_draw(groups, summaries, settings.metric)
    score = choose_score(groups, settings.score, settings.metric)

    tables = (
        _points_csv(groups, summaries, settings),
        scores_csv(groups, score, estimator),
        runs_csv(groups, score),
    )
    with owning(output.parent) as ledger:
        if released:
            with writing(output):
                ledger.record({path: file_digest(path) for path in released})
        _draw(groups, summaries, series, estimator, settings, output)
        for path, text in zip(paths, tables, strict=True):
            write_text(path, text)
    note(describe_scores(groups, score, estimator))
    note(f"Wrote {', '.join(map(str, [output, *paths]))}")


def _unrecorded_outputs(figure: Path, tables: list[Path]) -> list[Path]:
    """Those of the files that version 0.1 wrote. It kept no record, so their content must tell."""

    def matches(path: Path, pattern: bytes) -> bool:
        is_unrecorded = path.is_file() and path.name not in recorded
        return is_unrecorded and bool(re.match(pattern, path.read_bytes()))

    recorded = Ledger(figure.parent).names()
    headers = dict(zip(tables, _HEADERS.values(), strict=True))
    found = [path for path in tables if matches(path, headers[path])]
    has_tables = any(path in found or path.name in recorded for path in tables)
    is_ours = has_tables and matches(figure, _FIGURES[figure_format(figure)])
    return [figure, *found] if is_ours else found


def _summarise(
    group: Group, estimator: Estimator, settings: PlotSettings, note: Callable[[str], None]
) -> Summary:
    """The group's curve. Whatever keeps a run from counting in full goes to `note`."""
    curves = [run.curve(settings.metric) for run in group.runs]
    for run, curve in zip(group.runs, curves, strict=True):
        where = f"{group.label}: {run.folder}"
        if run.status == "failed":
            note(f"{where} failed: {run.failure or 'no message'}")
        elif run.status == "unfinished":
            note(f"{where} is unfinished (killed, or still running).")
        if not curve:
            note(f"{where} has no {settings.metric} values.")
        elif bad := [step for step, value in curve.items() if not math.isfinite(value)]:
            note(f"{where} has NaN or infinite {settings.metric}, first at step {bad[0]:,.0f}.")
    if flags := group.differing_flags():
        note(f"{group.label}: the runs differ in --{', --'.join(flags)}.")
    return summarise_curves(
        curves, estimator, smooth_steps=settings.smooth_steps, max_points=settings.max_points
    )


def _check_something_to_draw(groups: list[Group], summaries: list[Summary], metric: str) -> None:
    if any(point.n for summary in summaries for point in summary.values()):
        return
    tables = [run.metrics for group in groups for run in group.runs if run.metrics]
    names = dict.fromkeys(name for table in tables for name in table.header or [])
    hint = f"--metric can name any of: {', '.join(names)}" if names else "nothing is logged yet"
    raise UserError(f"no run has a finite value of {metric}; {hint}")


def _points_csv(groups: list[Group], summaries: list[Summary], settings: PlotSettings) -> str:
    header = ["group", "metric", "step", "n", settings.statistic, "low", "high"]
    rows = []
    for group, summary in zip(groups, summaries, strict=True):
        points = [[int(x) if x.is_integer() else x, *point] for x, point in summary.items()]
        # A group with nothing to draw still gets a row.
        for point in points or [[None, 0, None, None, None]]:
            rows.append([group.label, settings.metric, *point, *group.counts])
    return format_csv([*header, *Counts._fields], rows)


def _draw(
    groups: list[Group],
    summaries: list[Summary],
    series: dict[str, Points],
    estimator: Estimator,
    settings: PlotSettings,
    output: Path,
) -> None:
    about = [str(estimator)]
    if settings.smooth_steps:
        about.append(f"smoothed over {settings.smooth_steps:,} steps")
    if any(len({point.n for point in summary.values()} - {0}) > 1 for summary in summaries):
        about.append("faint where runs are missing")
    with new_figure(settings.width, settings.height) as figure:
        axes = figure.subplots()
        lines = [_draw_group(axes, summary, index) for index, summary in enumerate(summaries)]
        lines += [draw_reference(axes, x, index) for index, x in enumerate(series.values())]
        axes.set_title(settings.title)
        axes.set_ylabel(settings.ylabel or metric_label(settings.metric))
        axes.margins(x=0.01)
        label_steps(axes, settings.xlabel)
        labels = [_legend_label(group, settings.metric) for group in groups] + list(series)
        # Below the axes it can hide no data. About 15 characters fit in an inch.
        room = int(15 * settings.width)
        title = "; ".join(about)
        legend = figure.legend(
            lines,
            ["label"] * len(lines),
            loc="outside lower center",
            ncols=max(1, room // (max(map(len, labels)) + 8)),
            handlelength=3.2,
            title=title if len(title) <= room else ";\n".join(about),
            title_fontsize=8,
        )
        # Some Matplotlib versions drop a label that starts with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
    save_figure(figure, output)


def _draw_group(axes: "Axes", summary: Summary, index: int) -> "Line2D":
    steps = list(summary)
    n, value, low, high = np.array(list(summary.values()), float).reshape(-1, 4).T
    style = line_style(index)
    axes.fill_between(steps, low, high, color=style["color"], alpha=0.17, linewidth=0)
    axes.plot(steps, value, **style, markevery=[], alpha=0.45)

    complete = n == n.max(initial=0)
    # A point without neighbours draws no line or band, so it needs a marker and a bar.
    padded = np.pad(complete, 1)
    alone = complete & ~padded[:-2] & ~padded[2:]
    axes.vlines(np.array(steps)[alone], low[alone], high[alone], color=style["color"], alpha=0.45)
    spacing = max(len(steps) // 8, 1)
    marked = alone | (np.arange(len(steps)) % spacing == index * spacing // 3 % spacing)
    return axes.plot(steps, np.where(complete, value, np.nan), **style, markevery=marked)[0]


def _legend_label(group: Group, metric: str) -> str:
    total = len(group.runs)
    counts = {
        "failed": group.counts.failed,
        "unfinished": group.counts.unfinished,
        "without data": sum(
            run.status == "finished" and not run.curve(metric) for run in group.runs
        ),
    }
    others = "".join(f", {count} {name}" for name, count in counts.items() if count)
    return f"{group.label} ({total} run{'s' * (total != 1)}{others})"
