"""Train DPIQN or DRPIQN, or their baselines DQN and DRQN, against other players.

Example: python -m experiments.dpiqn --flagfile=dpiqn_soccer.cfg
"""

import sys

import rltk
from rltk.settings import DPIQNSettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "dpiqn",
    lambda: rltk.agents.DPIQNAgent,
    DPIQNSettings,
    about=__doc__,
    has_actors=True,
    # Those of dpiqn_soccer.cfg, which says why.
    defaults={
        "env": "rltk/Soccer-v0",
        "steps": 2_000_000,
        "log_every": 20_000,
        "num_envs": 32,
        "history": 2,
        "hidden": (128,),
        "branch_width": 48,
        "dueling": True,
        "double": False,
        "n_step": 3,
        "prioritized": True,
        "priority_exponent": 0.6,
        "importance_exponent": 0.5,
        "huber_delta": 0.0,
        "policy_weight": 0.005,
        "gamma": 0.98,
        "learning_rate": ((0, 1.5e-3), (2_000_000, 1e-4)),
        "epsilon": ((0, 1.0), (60_000, 0.15), (1_200_000, 0.1), (2_000_000, 0.02)),
        "batch_size": 96,
        "replay_size": 300_000,
        "warmup": 10_000,
        "train_every": 32,
        "target_every": 1_000,
    },
)

if __name__ == "__main__":
    sys.exit(main())
