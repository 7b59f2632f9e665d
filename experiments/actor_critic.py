"""Train REINFORCE, one-step TD actor-critic or A2C.

Example: python -m experiments.actor_critic --flagfile=actor_critic_a2c_cartpole.cfg
"""

import sys

import rltk
from rltk.settings import ActorCriticSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "actor_critic",
    lambda: rltk.agents.ActorCriticAgent,
    ActorCriticSettings,
    about=__doc__,
    defaults={"num_envs": 8, "activation": "tanh"},
)

if __name__ == "__main__":
    sys.exit(main())
