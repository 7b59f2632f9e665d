"""Play a game with no learning, by Fractal Monte Carlo or Swarm Wave.

Example: python -m experiments.swarm --flagfile=swarm_boxing.cfg --logdir=runs/boxing

The run folder gets the score, game.gif, and transitions.npz for `dqn --demonstrations`.
"""

import sys

from rltk import planning
from rltk.settings import Command, EnvSettings, RunSettings

from . import RECIPES

main = Command(
    lambda *settings: planning.train_swarm(*settings),
    [
        RunSettings.with_defaults(steps=1_000_000, log_every=20, checkpoint_every=1_000),
        EnvSettings,
        planning.SwarmSettings,
        planning.PlaySettings.with_defaults(search_preset="auto"),
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
