"""Train DDPG on a Gymnasium environment with bounded continuous actions.

Example: python -m experiments.ddpg --flagfile=ddpg_pendulum.cfg
"""

import sys
from collections.abc import Sequence

from rltk.settings import DDPGSettings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    return agent_command(
        "ddpg", DDPGSettings, "DDPGAgent", argv, __doc__, env="Pendulum-v1", steps=30_000
    )


if __name__ == "__main__":
    sys.exit(main())
