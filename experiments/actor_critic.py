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
    defaults={
        "steps": 500_000,
        "num_envs": 8,
        "activation": "tanh",
        "policy_init_scale": 0.01,
        "normalize_observations": True,
        "learning_rate": ((0, 2e-3), (100_000, 7e-4), (500_000, 1e-5)),
        "entropy_weight": 0.01,
        "gae_lambda": 0.95,
    },
)

if __name__ == "__main__":
    sys.exit(main())
