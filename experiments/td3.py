"""Train TD3 on a Gymnasium environment with bounded continuous actions.

Example: python -m experiments.td3 --flagfile=td3_pendulum.cfg
"""

import sys

import rltk
from rltk.settings import TD3Settings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "td3",
    lambda: rltk.agents.TD3Agent,
    TD3Settings,
    about=__doc__,
    has_actors=True,
    defaults={"env": "Pendulum-v1", "steps": 30_000, "frame_replay": True},
)

if __name__ == "__main__":
    sys.exit(main())
