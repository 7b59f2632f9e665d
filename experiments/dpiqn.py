"""Train DPIQN or DRPIQN, or their baselines DQN and DRQN, against other players.

Example: python -m experiments.dpiqn --flagfile=dpiqn_soccer.cfg
"""

import sys

import rltk
from rltk.settings import DPIQNSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "dpiqn",
    lambda: rltk.agents.DPIQNAgent,
    DPIQNSettings,
    about=__doc__,
    has_actors=True,
    defaults={"env": "rltk/Soccer-v0", "hidden": (64,)},
)

if __name__ == "__main__":
    sys.exit(main())
