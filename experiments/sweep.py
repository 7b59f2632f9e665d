"""Run any command over seeds, flagfiles and a grid or random search, on Ray Tune.

    python -m experiments.sweep dqn dqn_cartpole.cfg --vary="double=true|false" --logdir=runs/sweep

The arguments are the command, or module:fn for your own main function, and then any flagfiles.
The folder gets a run folder for each trial, sweep.png, and the table sweep_scores.csv.
"""

import functools
import sys

import rltk
from rltk.__main__ import COMMANDS, TOOLS, run
from rltk.errors import UserError
from rltk.settings import Command, SweepSettings
from rltk.settings.loading import load_callable

_RUNNERS = [name for name in COMMANDS if name not in TOOLS]


def _run(settings: SweepSettings, arguments: list[str]) -> None:
    command, *flagfiles = arguments or [""]
    if command not in _RUNNERS and ":" not in command:
        raise UserError(f"first name a command: one of {', '.join(_RUNNERS)}, or module:fn")
    main = load_callable("command", command) if ":" in command else functools.partial(run, command)
    rltk.runs.run_sweep(main, flagfiles, settings)


main = Command(_run, [SweepSettings], about=__doc__, takes_arguments=True)

if __name__ == "__main__":
    sys.exit(main())
