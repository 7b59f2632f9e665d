"""Train TRPO or the natural policy gradient.

Example: python -m experiments.trpo --flagfile=trpo_cartpole.cfg
"""

import sys

import rltk
from rltk.settings import TRPOSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "trpo",
    lambda: rltk.agents.TRPOAgent,
    TRPOSettings,
    about=__doc__,
    defaults={"num_envs": 8, "activation": "tanh", "policy_init_scale": 0.01},
)

if __name__ == "__main__":
    sys.exit(main())
