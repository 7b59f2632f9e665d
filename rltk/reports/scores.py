"""Final scores from `result.json`, by group and by run."""

from collections.abc import Sequence

from rltk.errors import UserError
from rltk.reports.estimates import Estimate, Estimator
from rltk.reports.groups import Counts, Group
from rltk.tables import format_csv

_DEFAULT_SCORE = "eval_return_mean"


def choose_score(groups: Sequence[Group], wanted: str, metric: str) -> str:
    """The key to report: `wanted`, or else the evaluation return, or else the drawn `metric`."""
    names = _score_names(groups)
    if wanted and names and wanted not in names:
        raise UserError(f"no result.json has a number called {wanted}; try {', '.join(names)}")
    return wanted or (metric if metric in names and _DEFAULT_SCORE not in names else _DEFAULT_SCORE)


def scores_csv(groups: Sequence[Group], score: str, estimator: Estimator) -> str:
    """One row for each group. `n` counts the runs that have a finite score."""
    header = ["group", "score", "n", estimator.statistic, "low", "high"]
    rows = [
        [group.label, score, *_estimate(group, score, estimator), *group.counts] for group in groups
    ]
    return format_csv([*header, *Counts._fields], rows)


def runs_csv(groups: Sequence[Group], score: str) -> str:
    """One row for each run, whatever became of it."""
    rows = [
        [group.label, str(run.folder), run.status, run.score(score), run.failure]
        for group in groups
        for run in group.runs
    ]
    return format_csv(["group", "run", "status", score, "failure"], rows)


def describe_scores(groups: Sequence[Group], score: str, estimator: Estimator) -> str:
    """The scores as a Markdown table that also lines up on a terminal."""
    rows = [["Group", "Score", "Interval", "Scored", "Runs", "Failed", "Unfinished"]]
    for group in groups:
        n, value, low, high = _estimate(group, score, estimator)
        rows.append(
            [
                group.label.replace("|", r"\|"),
                "-" if value is None else f"{value:.5g}",
                "-" if low is None else f"{low:.5g} to {high:.5g}",
                *map(str, (n, *group.counts)),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"Final {score}. {estimator}.", ""]
    lines += [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    if (names := _score_names(groups)) and score not in names:
        lines += ["", f"No run has {score}; --score can name any of: {', '.join(names)}"]
    return "\n".join(lines) + "\n"


def _score_names(groups: Sequence[Group]) -> list[str]:
    runs = [run for group in groups for run in group.runs]
    return sorted({name for run in runs for name in run.result if run.score(name) is not None})


def _estimate(group: Group, score: str, estimator: Estimator) -> Estimate:
    return estimator([value for run in group.runs if (value := run.score(score)) is not None])
