"""Scoring a greedy policy on Gymnasium environments."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from rltk.envs import EnvSpec
from rltk.envs.host import Arrays, HostEnvs
from rltk.errors import NotFiniteError, UserError
from rltk.training.acting import GreedyActor
from rltk.training.environments import EnvSource

MAX_ENVS = 10
_DEFAULT_STEP_CAP = 10_000


def episode_seed(run_seed: int, validation: bool = False) -> int:
    """The first seed of a run's scoring episodes. Training, validation and the score share none."""
    return 2**30 + 2**29 * validation + run_seed * 1_000_003 % 2**28


def step_cap(source: EnvSource, requested: int) -> int:
    """The length at which evaluation cuts an episode."""
    return requested or source.time_limit or _DEFAULT_STEP_CAP


def require_explorable(spec: EnvSpec, epsilon: float) -> None:
    """Raises `UserError` unless evaluation can take random actions with chance `epsilon`."""
    if epsilon and not isinstance(spec.action_space, spaces.Discrete):
        raise UserError(f"--eval_epsilon needs Discrete actions, not {spec.action_space}")


def play_episodes(
    actor: GreedyActor,
    envs: HostEnvs,
    episodes: int,
    first_seed: int,
    max_steps: int,
    before_step: Callable[[], object] = lambda: None,
    epsilon: float = 0.0,
) -> np.ndarray:
    """The return of each episode. The i-th starts from seed `first_seed + i`.

    Every environment plays one episode at a time, so short episodes are not over-counted. Each
    action is a random allowed one with chance `epsilon`.
    """
    require_explorable(envs.spec, epsilon)
    returns = []
    for played in range(0, episodes, envs.num_envs):
        timestep, state = envs.reset(first_seed + played), actor.initial_state(envs.num_envs)
        wanted = np.arange(envs.num_envs) < episodes - played
        playing, totals = wanted.copy(), np.zeros(envs.num_envs)
        randoms = [np.random.default_rng([first_seed + played + i, 1]) for i in range(len(wanted))]
        for _ in range(max_steps):
            before_step()
            action, state = actor.act(timestep, state)
            if epsilon:
                action = _explore(action, timestep, envs.spec, epsilon, randoms)
            result = envs.step(action)
            totals += np.where(playing, result.reward, 0)
            playing &= ~np.logical_or(result.terminated, result.truncated)
            timestep = result.timestep
            if not playing.any():
                break
        returns.append(totals[wanted])
    if not np.isfinite(np.concatenate(returns)).all():
        raise NotFiniteError("a reward was NaN or infinite during evaluation")
    return np.concatenate(returns)


def _explore(
    action: Arrays,
    timestep: Arrays,
    spec: EnvSpec,
    epsilon: float,
    randoms: list[np.random.Generator],
) -> Arrays:
    space, chosen = spec.action_space, action[0].copy()
    assert isinstance(space, spaces.Discrete)
    for index, random in enumerate(randoms):
        if random.random() < epsilon:
            allowed = np.flatnonzero(timestep[-1][index]) if spec.masked else np.arange(space.n)
            chosen[index] = space.start + random.choice(allowed)
    return [chosen]


def return_scores(prefix: str, returns: np.ndarray) -> dict[str, float]:
    """The mean, deviation and largest of `returns`, named as in result.json."""
    return {
        f"{prefix}_return_mean": float(returns.mean()),
        f"{prefix}_return_std": float(returns.std()),
        f"{prefix}_return_max": float(returns.max()),
    }
