"""Train DQN on a Gymnasium environment with discrete actions.

Example: python -m experiments.dqn --flagfile=dqn_cartpole.cfg
"""

import sys

import rltk
from rltk.settings import DQNSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "dqn",
    lambda: rltk.agents.DQNAgent,
    DQNSettings,
    about=__doc__,
    has_actors=True,
    # On CartPole, the default task, Huber's loss mutes the rare falls and the Q-values diverge.
    defaults={"huber_delta": 0.0},
)

if __name__ == "__main__":
    sys.exit(main())
