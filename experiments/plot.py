"""Draw groups of runs as one figure, with intervals and the plotted numbers.

    python -m experiments.plot "DQN=runs/dqn_*" "Double=runs/a,runs/b" --output=figure.pdf

Each argument is LABEL=PATHS or just PATHS: run folders, folders of runs or globs, separated by
commas. Beside figure.pdf go figure.csv (the plotted numbers), figure_scores.csv (final scores)
and figure_runs.csv (every run, failed ones included).
"""

import sys

from rltk.reports import PlotSettings, compare_runs
from rltk.settings import Command


def run(settings: PlotSettings, arguments: list[str]) -> None:
    compare_runs(arguments, settings)


main = Command(run, [PlotSettings], about=__doc__, takes_arguments=True)

if __name__ == "__main__":
    sys.exit(main())
