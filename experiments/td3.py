"""Train TD3 on a Gymnasium environment with bounded continuous actions.

Example: python -m experiments.td3 --flagfile=td3_pendulum.cfg
"""

import sys
from collections.abc import Sequence

from rltk.settings import TD3Settings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    return agent_command(
        "td3", TD3Settings, "TD3Agent", argv, __doc__, env="Pendulum-v1", steps=30_000
    )


if __name__ == "__main__":
    sys.exit(main())
