"""Train REINFORCE, one-step TD actor-critic or A2C.

Example: python -m experiments.actor_critic --flagfile=actor_critic_a2c_cartpole.cfg
"""

import sys
from collections.abc import Sequence

from rltk.settings import ActorCriticSettings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    return agent_command(
        "actor_critic",
        ActorCriticSettings,
        "ActorCriticAgent",
        argv,
        __doc__,
        num_envs=8,
        activation="tanh",
    )


if __name__ == "__main__":
    sys.exit(main())
