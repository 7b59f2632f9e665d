"""Train DQN on a Gymnasium environment with discrete actions.

Example: python -m experiments.dqn --flagfile=dqn_cartpole.cfg
"""

import sys
from collections.abc import Sequence

from rltk.settings import DQNSettings

from ._agents import agent_command


def main(argv: Sequence[str] | None = None) -> int:
    # On CartPole, the default task, Huber's loss mutes the rare falls and the Q-values diverge.
    settings = DQNSettings.with_defaults(huber_delta=0.0)
    return agent_command("dqn", settings, "DQNAgent", argv, __doc__)


if __name__ == "__main__":
    sys.exit(main())
