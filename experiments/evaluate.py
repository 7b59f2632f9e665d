"""Score the policy of a run or a checkpoint, and record a GIF, a video or a dataset of it.

Example: python -m experiments.evaluate --logdir=runs/cartpole --gif=cartpole.gif

Flags that are not given take the run's own values, so by default the score repeats result.json.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import rltk
from rltk.errors import UserError
from rltk.files import policy_folder, user_path
from rltk.settings import Command, EnvSettings, Settings, setting
from rltk.settings.flags import CommandLine
from rltk.settings.resuming import read_stored_flags
from rltk.settings.values import names_in

from ._policies import PolicySettings, chosen_policy


class EvaluateSettings(Settings):
    """The evaluation."""

    eval_episodes: int = setting(100, "Episodes to play.", minimum=1, maximum=10**6)
    eval_max_steps: int = setting(
        0, "Cut episodes after this many steps; 0 uses the environment's limit.", minimum=0
    )
    eval_epsilon: float = setting(
        0.0, "Probability of a random Discrete action.", minimum=0, maximum=1
    )
    seed: int = setting(0, "Chooses the episodes.", minimum=0, maximum=2**31 - 1)
    sample: bool = setting(False, "Draw actions as in training, instead of taking the best.")
    log_info: str = setting("", "Entries of `info` to average over the ends of episodes.")
    gif: str = setting("", "Record the first episode in this .gif file.")
    video: str = setting("", "Record the first episode in this .mp4 file.")
    record: str = setting(
        "",
        "Keep every step: in this .npz file of transitions, or as a new Minari dataset with this "
        "id, such as cartpole/expert-v0.",
    )


class _Evaluate(Command):
    def _read(self, argv: Sequence[str], *rest: Any, **options: Any) -> CommandLine:
        line = super()._read(argv, *rest, **options)
        file = user_path(line.flags["checkpoint"].value or "").absolute()
        if line.flags["logdir"].value or not file.is_file():
            return line
        if file.parent.name != "checkpoints" and "env" not in line.mentions:
            raise UserError(
                f"name the environment of {file.name} with --env, or its run's --logdir"
            )
        logdir = [f"--logdir={file.parent.parent}"] * (file.parent.name == "checkpoints")
        return super()._read([*logdir, *argv], *rest, **options)

    def _stored_flags(self, folder: Path) -> Mapping[str, str]:
        policy = policy_folder(folder)
        # A policy may name an environment of its own, such as that of another goal.
        return read_stored_flags(policy.resolve().parent) | read_stored_flags(policy)


def _run(choice: PolicySettings, settings: EvaluateSettings, env: EnvSettings) -> None:
    films = {"gif": (settings.gif, ".gif"), "video": (settings.video, ".mp4")}
    for flag, (name, suffix) in films.items():
        if name and not name.lower().endswith(suffix):
            raise UserError(f"--{flag}={name}: the name must end in {suffix}")
    how: dict[str, Any] = {
        "seed": settings.seed,
        "max_steps": settings.eval_max_steps,
        "epsilon": settings.eval_epsilon,
        "sample": settings.sample,
    }
    with chosen_policy(choice, settings.sample) as policy:
        from rltk.training.saved import film_policy, play_policy

        source, log_info = rltk.envs.EnvSource(env), names_in(settings.log_info)
        for name in filter(None, (settings.gif, settings.video)):
            film_policy(policy, source, user_path(name), **how)
        how |= {"episodes": settings.eval_episodes, "log_info": log_info}
        if settings.record:
            played = rltk.offline.record_policy(policy, source, output=settings.record, **how)
        else:
            played = play_policy(policy, source, **how)
    scores = played.scores() | {"eval_episodes": len(played.returns)}
    print(json.dumps({"env": env.env} | scores, indent=2))


main = _Evaluate(_run, [PolicySettings, EvaluateSettings, EnvSettings], about=__doc__)

if __name__ == "__main__":
    sys.exit(main())
