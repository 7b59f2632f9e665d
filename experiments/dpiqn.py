"""Train DPIQN or DRPIQN, or their baselines DQN and DRQN, against other players.

Example: python -m experiments.dpiqn --flagfile=dpiqn_soccer.cfg
"""

import sys
from collections.abc import Sequence

from rltk.settings import DPIQNSettings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    return agent_command(
        "dpiqn", DPIQNSettings, "DPIQNAgent", argv, __doc__, env="rltk/Soccer-v0", hidden=(64,)
    )


if __name__ == "__main__":
    sys.exit(main())
