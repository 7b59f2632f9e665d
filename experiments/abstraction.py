"""Turn logged transitions into a small MDP, and plan in it.

Example: python -m experiments.abstraction --flagfile=abstraction_pucks.cfg --logdir=runs/pucks

With neither --data nor --env, it collects from Column World. With --data alone, the planned policy
is exported but not played.
"""

import dataclasses
import sys
from typing import Any

import rltk
from rltk.abstraction import AbstractionSettings, CollectionSettings, PipelineSettings, PlanSettings
from rltk.settings import Command, EnvSettings, RunSettings

from . import RECIPES


def _run(run: RunSettings, env: EnvSettings, collection: CollectionSettings, *rest: Any) -> None:
    if not env.env and not collection.data:
        env = dataclasses.replace(env, env="rltk/Columns-v0")
    rltk.abstraction.train_abstraction(run, env, collection, *rest)


main = Command(
    _run,
    [
        RunSettings.with_defaults(steps=2_000, log_every=100, checkpoint_every=1_000),
        EnvSettings.with_defaults(env=""),
        CollectionSettings,
        PipelineSettings,
        AbstractionSettings,
        PlanSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
