"""Scoring a saved policy, and recording it at play."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rltk.envs.failures import filming
from rltk.envs.source import EnvSource
from rltk.files import PathLike
from rltk.reports.animation import GifRecorder
from rltk.reports.video import VideoRecorder
from rltk.training import evaluation
from rltk.training.export import load_policy, saved_policy


def play_policy(
    path: PathLike,
    source: EnvSource,
    episodes: int,
    *,
    seed: int = 0,
    max_steps: int = 0,
    epsilon: float = 0.0,
    before_step: Callable[[], object] | None = None,
    sample: bool = False,
    log_info: Sequence[str] = (),
    on_step: evaluation.OnStep | None = None,
) -> evaluation.Played:
    """As `score_policy`, but gives the `returns`, the number `cut`, and the means of `log_info`."""
    with (
        saved_policy(Path(path), sample) as policy,
        contextlib.closing(load_policy(policy, source.spec, sample)) as actor,
        contextlib.closing(source.host_envs(min(episodes, evaluation.MAX_ENVS))) as envs,
    ):
        cap = evaluation.step_cap(source, max_steps)
        first_seed, before_step = evaluation.episode_seed(seed), before_step or (lambda: None)
        played = evaluation.play_episodes(
            actor, envs, episodes, first_seed, cap, before_step, epsilon, log_info, on_step
        )
    evaluation.warn_of_cuts(played.cut, episodes, cap)
    return played


def score_policy(
    path: PathLike,
    source: EnvSource,
    episodes: int,
    *,
    seed: int = 0,
    max_steps: int = 0,
    epsilon: float = 0.0,
    before_step: Callable[[], object] | None = None,
    sample: bool = False,
) -> np.ndarray:
    """The returns of the policy, run or checkpoint at `path`, on the episodes that `seed` gives.

    With `sample` the policy draws its actions, as it did in training. It warns if any episode was
    cut short, by `max_steps` or for want of a time limit.
    """
    options: dict[str, Any] = {"seed": seed, "max_steps": max_steps, "epsilon": epsilon}
    played = play_policy(path, source, episodes, before_step=before_step, sample=sample, **options)
    return played.returns


def film_policy(
    path: PathLike,
    source: EnvSource,
    gif: PathLike,
    *,
    seed: int = 0,
    max_steps: int = 0,
    epsilon: float = 0.0,
    sample: bool = False,
) -> None:
    """Records the first episode of `score_policy` in `gif`: as a video if that ends in `.mp4`.

    If the episode cannot be drawn or saved, it only warns, so that a caller's score is not lost.
    """
    evaluation.require_explorable(source.spec, epsilon)
    kind = VideoRecorder if Path(gif).suffix.lower() == ".mp4" else GifRecorder
    recorder = kind(source.frames_per_second)
    with (
        saved_policy(Path(path), sample) as policy,
        contextlib.closing(load_policy(policy, source.spec, sample)) as actor,
        filming(Path(gif)),
        contextlib.closing(source.host_envs(1, render=True)) as envs,
    ):

        def capture() -> None:
            recorder.add(envs.picture())

        envs.before_restart = capture
        cap = evaluation.step_cap(source, max_steps)
        evaluation.play_episodes(
            actor, envs, 1, evaluation.episode_seed(seed), cap, capture, epsilon
        )
        recorder.save(Path(gif))
