"""Train R2D2, a DQN with memory, on an environment with discrete actions.

Example: python -m experiments.r2d2 --flagfile=r2d2_recall.cfg
"""

import sys

import rltk
from rltk.settings import R2D2Settings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "r2d2",
    lambda: rltk.agents.R2D2Agent,
    R2D2Settings,
    about=__doc__,
    has_actors=True,
    defaults={
        "steps": 150_000,
        "features": 32,
        "trace_length": 8,
        "burn_in": 2,
        "gamma": 0.99,
        "train_every": 16,
        "normalize_observations": True,
        "num_envs": 16,
        "hidden": (64,),
        "learning_rate": ((0, 2e-3), (150_000, 2e-5)),
        "adam_epsilon": 3e-3,
    },
)

if __name__ == "__main__":
    sys.exit(main())
