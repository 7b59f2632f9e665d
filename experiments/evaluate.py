"""Score the policy that a run exported, and record a GIF of it.

Example: python -m experiments.evaluate --logdir=runs/cartpole --gif=cartpole.gif

Flags that are not given take the run's own values, so by default the score repeats result.json.
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import rltk
from rltk.errors import UserError, warn
from rltk.files import policy_folder, user_path
from rltk.settings import Command, EnvSettings, Settings, setting
from rltk.settings.resuming import read_stored_flags


class EvaluateSettings(Settings):
    """The evaluation."""

    logdir: str = setting("", "A finished run's folder, or an exported policy's.")
    eval_episodes: int = setting(100, "Episodes to play.", minimum=1, maximum=10**6)
    eval_max_steps: int = setting(
        0, "Cut episodes after this many steps; 0 uses the environment's limit.", minimum=0
    )
    eval_epsilon: float = setting(
        0.0, "Probability of a random Discrete action.", minimum=0, maximum=1
    )
    seed: int = setting(0, "Chooses the episodes.", minimum=0, maximum=2**31 - 1)
    gif: str = setting("", "Record the first episode in this .gif file.")


class _Evaluate(Command):
    def _stored_flags(self, folder: Path) -> Mapping[str, str]:
        policy = policy_folder(folder)
        # A policy may name an environment of its own, such as that of another goal.
        return read_stored_flags(policy.resolve().parent) | read_stored_flags(policy)


def _run(settings: EvaluateSettings, env: EnvSettings) -> None:
    if not settings.logdir:
        raise UserError("--logdir must name the run to evaluate")
    folder = user_path(settings.logdir)
    policy = policy_folder(folder)
    if not policy.is_dir():
        raise UserError(f"{folder} holds no exported policy; a run writes one when it finishes")
    if (folder / "checkpoints").is_dir() and not (folder / "result.json").exists():
        warn(f"{policy} dates from before the run's latest steps")
    if settings.gif and not settings.gif.lower().endswith(".gif"):
        raise UserError(f"--gif={settings.gif}: the name must end in .gif")
    source = rltk.envs.EnvSource(env)
    how: dict[str, Any] = {
        "seed": settings.seed,
        "max_steps": settings.eval_max_steps,
        "epsilon": settings.eval_epsilon,
    }
    if settings.gif:
        rltk.training.film_policy(policy, source, user_path(settings.gif), **how)
    returns = rltk.training.score_policy(policy, source, settings.eval_episodes, **how)
    scores = rltk.training.evaluation.return_scores("eval", returns)
    print(json.dumps({"env": env.env} | scores | {"eval_episodes": len(returns)}, indent=2))


main = _Evaluate(_run, [EvaluateSettings, EnvSettings], about=__doc__)

if __name__ == "__main__":
    sys.exit(main())
