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
    defaults={"num_envs": 8, "activation": "tanh"},
)

if __name__ == "__main__":
    sys.exit(main())
