"""Scoring and filming a policy that a run exported."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rltk.envs.failures import filming
from rltk.envs.source import EnvSource
from rltk.files import PathLike, policy_folder
from rltk.reports.animation import GifRecorder
from rltk.training import evaluation
from rltk.training.export import load_policy


def score_policy(
    path: PathLike,
    source: EnvSource,
    episodes: int,
    *,
    seed: int = 0,
    max_steps: int = 0,
    epsilon: float = 0.0,
    before_step: Callable[[], object] | None = None,
) -> np.ndarray:
    """The returns of the policy or run at `path`, on the episodes that a run's `seed` gives.

    It warns if any episode was cut short, by `max_steps` or for want of a time limit.
    """
    with (
        contextlib.closing(load_policy(policy_folder(Path(path)), source.spec)) as actor,
        contextlib.closing(source.host_envs(min(episodes, evaluation.MAX_ENVS))) as envs,
    ):
        cap = evaluation.step_cap(source, max_steps)
        first_seed, before_step = evaluation.episode_seed(seed), before_step or (lambda: None)
        played = evaluation.play_episodes(
            actor, envs, episodes, first_seed, cap, before_step, epsilon
        )
    evaluation.warn_of_cuts(played.cut, episodes, cap)
    return played.returns


def film_policy(
    path: PathLike,
    source: EnvSource,
    gif: PathLike,
    *,
    seed: int = 0,
    max_steps: int = 0,
    epsilon: float = 0.0,
) -> None:
    """Records the first episode of `score_policy` as an animated GIF.

    If the episode cannot be drawn or saved, it only warns, so that a caller's score is not lost.
    """
    evaluation.require_explorable(source.spec, epsilon)
    with (
        contextlib.closing(load_policy(policy_folder(Path(path)), source.spec)) as actor,
        filming(Path(gif)),
        contextlib.closing(source.host_envs(1, render=True)) as envs,
    ):
        recorder = GifRecorder(source.frames_per_second)

        def capture() -> None:
            recorder.add(envs.picture())

        envs.before_restart = capture
        cap = evaluation.step_cap(source, max_steps)
        evaluation.play_episodes(
            actor, envs, 1, evaluation.episode_seed(seed), cap, capture, epsilon
        )
        recorder.save(Path(gif))
