"""Scoring a greedy policy on Gymnasium environments."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from rltk.envs import EnvSpec
from rltk.envs.host import HostEnvs
from rltk.envs.monitor import EpisodeSums, Monitor
from rltk.envs.outcomes import Outcomes
from rltk.envs.reading import Arrays
from rltk.envs.recording import play
from rltk.envs.source import EnvSource
from rltk.errors import UserError, warn
from rltk.graph import Transition
from rltk.training.acting import GreedyActor

MAX_ENVS = 10
OnStep = Callable[[Transition, np.ndarray], None]
"""Takes each row that `play` yields, and each environment's episode number, or -1 if it is idle."""


class Played(NamedTuple):
    """The `returns` of some episodes, and how many of them were `cut` before they had ended.

    `info` has the mean of each logged entry of their last steps.
    """

    returns: np.ndarray
    cut: int
    info: dict[str, float]

    def scores(self) -> dict[str, float]:
        """Their summary, named as in result.json."""
        own = {f"eval_info/{name}": mean for name, mean in self.info.items()}
        return return_scores("eval", self.returns) | own


def episode_seed(run_seed: int, validation: bool = False) -> int:
    """The first seed of a run's scoring episodes. Training, validation and the score share none."""
    return 2**30 + 2**29 * validation + run_seed * 1_000_003 % 2**28


def step_cap(source: EnvSource, requested: int) -> int:
    """The length at which evaluation cuts an episode."""
    return requested or source.step_cap


def warn_of_cuts(cut: int, episodes: int, cap: int, kind: str = "evaluation episodes") -> None:
    """Warns if any episodes were `cut`, since their returns then lack the later rewards."""
    if cut:
        warn(
            f"{cut:,} of {episodes:,} {kind} had not ended after {cap:,} steps, and were cut "
            "there; --eval_max_steps sets that length"
        )


def require_explorable(spec: EnvSpec, epsilon: float) -> None:
    """Raises `UserError` unless evaluation can take random actions with probability `epsilon`."""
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
    log_info: Sequence[str] = (),
    on_step: OnStep | None = None,
) -> Played:
    """Plays `episodes` of at most `max_steps`. The i-th starts from seed `first_seed + i`.

    Every environment plays one episode at a time, so short episodes are not over-counted. Each
    action is a random allowed one with probability `epsilon`.
    """
    require_explorable(envs.spec, epsilon)
    monitor = Monitor(envs.spec, envs.num_envs, during=" of evaluation")
    outcomes = Outcomes(log_info)

    def play_batch(seed: int, count: int) -> tuple[np.ndarray, int]:
        """One episode in each of the first `count` environments: the returns, and the cuts."""
        state = actor.initial_state(envs.num_envs)
        actor.seed(seed)
        randoms = [np.random.default_rng([seed + index, 1]) for index in range(envs.num_envs)]

        def act(timestep: Arrays) -> tuple[Arrays, Arrays]:
            nonlocal state
            before_step()
            action, state = actor.act(timestep, state)
            if epsilon:
                action = _explore(action, timestep, envs.spec, epsilon, randoms)
                state = actor.after_playing(action, state)
            return action, []

        playing, returns, cut = np.arange(envs.num_envs) < count, np.zeros(envs.num_envs), 0
        sums = EpisodeSums(np.zeros(envs.num_envs), np.zeros(envs.num_envs))
        for row, filler in play(envs, envs.reset(seed), act, monitor):
            steps = 1 if filler is None else ~filler
            ended = np.logical_or(row.terminated, row.truncated)
            done = playing & (ended | (sums.length + steps >= max_steps))
            reward = np.array(row.reward)
            if not np.isfinite(reward).all():
                monitor.review()
            if on_step:
                numbers = seed - first_seed + np.arange(envs.num_envs)
                truncated = np.logical_or(row.truncated, done & ~ended)
                on_step(row._replace(truncated=truncated), np.where(playing & steps, numbers, -1))
            finished, sums = sums.add(reward, done, steps)
            if done.any():
                for index in np.flatnonzero(done).tolist():
                    outcomes.add(envs.last_info(index))
                returns, cut = returns + finished.total_reward, cut + int((done & ~ended).sum())
                if not (playing := playing & ~done).any():
                    break
        return returns[:count], cut

    starts = range(0, episodes, envs.num_envs)
    returns, cuts = zip(*(play_batch(first_seed + x, episodes - x) for x in starts), strict=True)
    monitor.review()
    info = {name: total / count for name, (total, count) in outcomes.take().items()}
    return Played(np.concatenate(returns), sum(cuts), info)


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
