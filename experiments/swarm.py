"""Play a game with no learning, by Fractal Monte Carlo or Swarm Wave.

Example: python -m experiments.swarm --flagfile=swarm_boxing.cfg --logdir=runs/boxing

The run folder gets the score, game.gif, and transitions.npz for `dqn --demonstrations`.
"""

import sys
from collections.abc import Sequence

import rltk
from rltk.planning import PlaySettings, SwarmSettings
from rltk.settings import EnvSettings, RunSettings, run_command

from . import RECIPES


def _run(run: RunSettings, env: EnvSettings, search: SwarmSettings, play: PlaySettings) -> None:
    from rltk.planning.job import SwarmJob

    source = rltk.envs.EnvSource(env)
    rltk.runs.run_job(
        "swarm", lambda: SwarmJob(source, search, play, run.seed), run, [env, search, play]
    )


def main(argv: Sequence[str] | None = None) -> int:
    run = RunSettings.with_defaults(steps=1_000_000, log_every=20, checkpoint_every=1_000)
    groups = [run, EnvSettings, SwarmSettings, PlaySettings]
    return run_command(_run, groups, argv, about=__doc__, recipes=RECIPES)


if __name__ == "__main__":
    sys.exit(main())
