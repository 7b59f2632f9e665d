"""Train TQC, which is SAC with quantile critics, on bounded continuous actions.

Example: python -m experiments.tqc --flagfile=tqc_mujoco.cfg
"""

import sys

import rltk
from rltk.settings import TQCSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "tqc",
    lambda: rltk.agents.TQCAgent,
    TQCSettings,
    about=__doc__,
    has_actors=True,
    defaults={"env": "Pendulum-v1", "steps": 30_000, "frame_replay": True},
)

if __name__ == "__main__":
    sys.exit(main())
