"""Train soft actor-critic on a Gymnasium environment with bounded continuous actions.

Example: python -m experiments.sac --flagfile=sac_pendulum.cfg
"""

import sys
from collections.abc import Sequence

from rltk.settings import SACSettings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    return agent_command(
        "sac", SACSettings, "SACAgent", argv, __doc__, env="Pendulum-v1", steps=30_000
    )


if __name__ == "__main__":
    sys.exit(main())
