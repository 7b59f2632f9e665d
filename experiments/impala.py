"""Train IMPALA, in one process or with Ray actors on many machines.

Example: python -m experiments.impala --flagfile=impala_cartpole.cfg --actors=4
"""

import sys

import rltk
from rltk.settings import IMPALASettings
from rltk.training.command import AgentCommand

main = AgentCommand(
    "impala",
    lambda: rltk.agents.IMPALAAgent,
    IMPALASettings,
    about=__doc__,
    has_actors=True,
    defaults={"num_envs": 2, "driver": "host"},
)

if __name__ == "__main__":
    sys.exit(main())
