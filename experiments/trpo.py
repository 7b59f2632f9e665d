"""Train TRPO or the natural policy gradient.

Example: python -m experiments.trpo --flagfile=trpo_cartpole.cfg
"""

import sys
from collections.abc import Sequence

from rltk.settings import TRPOSettings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    return agent_command(
        "trpo", TRPOSettings, "TRPOAgent", argv, __doc__, num_envs=8, activation="tanh"
    )


if __name__ == "__main__":
    sys.exit(main())
