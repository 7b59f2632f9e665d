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
    defaults={
        "steps": 150_000,
        "learning_rate": ((0, 1e-3), (150_000, 2e-5)),
        "epsilon": ((0, 1.0), (10_000, 0.1)),
        # On CartPole, the default task, Huber's loss mutes the rare falls and the Q-values diverge.
        "huber_delta": 0.0,
        # Without it, about half of the seeds there lose what they have learned.
        "hidden_norm": "layer",
    },
)

if __name__ == "__main__":
    sys.exit(main())
