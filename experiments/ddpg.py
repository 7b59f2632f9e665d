"""Train DDPG on a Gymnasium environment with bounded continuous actions.

Example: python -m experiments.ddpg --flagfile=ddpg_pendulum.cfg
"""

import sys

import rltk
from rltk.settings import DDPGSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "ddpg",
    lambda: rltk.agents.DDPGAgent,
    DDPGSettings,
    about=__doc__,
    has_actors=True,
    defaults={"env": "Pendulum-v1", "steps": 30_000, "frame_replay": True},
)

if __name__ == "__main__":
    sys.exit(main())
