"""Train IMPALA, in one process or with Ray actors on many machines.

Example: python -m experiments.impala --flagfile=impala_cartpole.cfg --actors=4
"""

import sys

import rltk
from rltk.settings import IMPALASettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "impala",
    lambda: rltk.agents.IMPALAAgent,
    IMPALASettings,
    about=__doc__,
    has_actors=True,
    # The settings class has the paper's values, which are meant for a billion steps.
    defaults={
        "driver": "host",
        "steps": 300_000,
        "num_envs": 4,
        "rollout_length": 20,
        "activation": "tanh",
        "normalize_returns": True,
        "learning_rate": ((0, 3e-3), (300_000, 2e-4)),
        "entropy_weight": 0.003,
    },
)

if __name__ == "__main__":
    sys.exit(main())
