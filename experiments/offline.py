"""Learn a policy from logged data: behaviour cloning, TD3+BC, IQL or CQL.

Example: python -m experiments.offline --method=iql --data=runs/sac --env=HalfCheetah-v5

--steps counts updates. No environment is needed; with --env, the policy is also scored.
"""

import sys

import rltk
from rltk.offline.settings import DataSettings, MethodSettings
from rltk.settings import (
    Command,
    ControlSettings,
    EnvSettings,
    EvaluationSettings,
    NetworkSettings,
    RunSettings,
)
from rltk.settings.startup import load_tensorflow
from rltk.training.command import network_of

from . import RECIPES

_AGENTS = {"bc": "BCAgent", "td3bc": "TD3BCAgent", "iql": "IQLAgent", "cql": "CQLAgent"}


def _train(
    run: RunSettings,
    data: DataSettings,
    method: MethodSettings,
    network: NetworkSettings,
    env: EnvSettings,
    evaluation: EvaluationSettings,
    control: ControlSettings,
) -> None:
    load_tensorflow()
    agent = getattr(rltk.agents, _AGENTS[method.method])(method.for_agent(), network_of(network))
    rltk.offline.train_offline(
        agent,
        run,
        data,
        env,
        evaluation,
        settings=[method, network],
        command="offline",
        control=control,
    )


main = Command(
    _train,
    [
        RunSettings.with_defaults(steps=50_000, log_every=1_000),
        DataSettings,
        MethodSettings,
        NetworkSettings.with_defaults(hidden=(256, 256)),
        EnvSettings.with_defaults(env=""),
        EvaluationSettings.with_defaults(eval_every=5_000),
        ControlSettings,
    ],
    about=__doc__,
    recipes=RECIPES,
)

if __name__ == "__main__":
    sys.exit(main())
