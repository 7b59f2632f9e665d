"""Train PPO on a Gymnasium environment with discrete or continuous actions.

Example: python -m experiments.ppo --flagfile=ppo_cartpole.cfg
"""

import sys
from collections.abc import Sequence

from rltk.settings import PPOSettings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    return agent_command(
        "ppo", PPOSettings, "PPOAgent", argv, __doc__, num_envs=8, activation="tanh"
    )


if __name__ == "__main__":
    sys.exit(main())
