"""Train PPO on a Gymnasium environment with discrete or continuous actions.

Example: python -m experiments.ppo --flagfile=ppo_cartpole.cfg
"""

import sys

import rltk
from rltk.settings import PPOSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "ppo",
    lambda: rltk.agents.PPOAgent,
    PPOSettings,
    about=__doc__,
    defaults={
        "num_envs": 8,
        "activation": "tanh",
        "policy_init_scale": 0.01,
        "learning_rate": ((0, 1e-3), (100_000, 1e-4)),
    },
)

if __name__ == "__main__":
    sys.exit(main())
