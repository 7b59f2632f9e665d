"""Train PQN, which is Q-learning with no replay, on an environment with discrete actions.

Example: python -m experiments.pqn --flagfile=pqn_cartpole.cfg
"""

import sys

import rltk
from rltk.settings import PQNSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "pqn",
    lambda: rltk.agents.PQNAgent,
    PQNSettings,
    about=__doc__,
    defaults={
        "steps": 500_000,
        "num_envs": 32,
        "hidden_norm": "layer",
        "reward_scale": 0.1,
        "q_lambda": 0.95,
        "epochs": 4,
        "learning_rate": ((0, 1e-3), (500_000, 2e-5)),
        "epsilon": ((0, 1.0), (100_000, 0.2)),
    },
)

if __name__ == "__main__":
    sys.exit(main())
