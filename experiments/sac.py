"""Train soft actor-critic on a Gymnasium environment with bounded continuous or discrete actions.

Example: python -m experiments.sac --flagfile=sac_pendulum.cfg
"""

import sys

import rltk
from rltk.settings import SACSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "sac",
    lambda: rltk.agents.SACAgent,
    SACSettings,
    about=__doc__,
    has_actors=True,
    defaults={"env": "Pendulum-v1", "steps": 30_000, "frame_replay": True},
)

if __name__ == "__main__":
    sys.exit(main())
