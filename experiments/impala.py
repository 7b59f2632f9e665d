"""Train IMPALA, in one process or with Ray actors on many machines.

Example: python -m experiments.impala --flagfile=impala_cartpole.cfg --actors=4
"""

import sys
from collections.abc import Sequence

from rltk.settings import IMPALASettings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    return agent_command(
        "impala", IMPALASettings, "IMPALAAgent", argv, __doc__, True, num_envs=2, driver="host"
    )


if __name__ == "__main__":
    sys.exit(main())
