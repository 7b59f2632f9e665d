"""Time the compiled planner against NumPy, and measure the emulator's share of Atari planning.

Example: python -m benchmarks.swarm

Times are CPU time of one thread. The two planners run in turn, and the median of three rounds
counts. The Atari part needs the "atari" extra.
"""

import collections
import contextlib
import math
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow.compat.v1 as tf

from experiments import RECIPES
from rltk import envs, planning
from rltk.envs import EnvSource
from rltk.graph.sessions import NestCallable, open_session
from rltk.planning import PlaySettings, SwarmSettings
from rltk.planning.game_planner import GamePlanner, make_game
from rltk.planning.games import Games
from rltk.settings import EnvSettings, parse_flags
from rltk.training.evaluation import step_cap

CARTPOLE = SwarmSettings(walkers=256, horizon=40)
DECISIONS = 100
ATARI_RECIPES = ("swarm_boxing", "swarm_pong")
ATARI_STEPS = 100

Decide = Callable[[np.ndarray, int], tuple[int, int]]
"""From a state `[1, 4]` and a seed to an action and the samples taken."""


def _cartpole(state: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`rltk.envs.CartPole.step`, on `[4, N]`, which suits NumPy better than `[N, 4]`."""
    _, velocity, angle, spin = state
    sin, cos, lever = np.sin(angle), np.cos(angle), 0.05 / 1.1
    drive = (action - 0.5) * (20 / 1.1) + lever * spin * spin * sin
    angular = (9.8 * sin - drive * cos) / (2 / 3 - lever * cos * cos)
    state = state + 0.02 * np.array([velocity, drive - lever * angular * cos, spin, angular])
    return state, (np.abs(state[0]) > 2.4) | (np.abs(state[2]) > math.radians(12))


def _relativize(x: np.ndarray) -> np.ndarray:
    if x.max() == x.min():
        return np.ones(len(x))
    centred = x - x.sum() / len(x)
    z = centred / math.sqrt(centred @ centred / len(x))
    return np.where(z > 0, 1 + np.log1p(np.abs(z)), np.exp(z))


def _companions(dead: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    living = (~dead).nonzero()[0]
    if len(living) == len(dead):
        return rng.permutation(len(dead))
    return living[(rng.random(len(dead)) * len(living)).astype(np.intp)]


def numpy_fmc(root: np.ndarray, seed: int, settings: SwarmSettings = CARTPOLE) -> tuple[int, int]:
    """`Planner.fmc` for CartPole alone, vectorised over walkers and free of options and checks."""
    count, rng = settings.walkers, np.random.default_rng(seed)
    state, everyone = np.repeat(root.T, count, axis=1), np.arange(count)
    total, dead, samples, iteration = np.zeros(count), np.zeros(count, bool), 0, 0
    action = first = rng.random(count) < 0.5
    while settings.budget() - samples >= count and not dead.all():
        if iteration >= 2:
            gaps = state - state.take(_companions(dead, rng), axis=1)
            value = _relativize(np.sqrt((gaps * gaps).sum(0))) * _relativize(total)
            others = _companions(dead, rng)
            chance = (value[others] - value) / np.maximum(value, 1e-3)
            rows = np.where(dead | (chance > rng.random(count)), others, everyone)
            state, total, first, dead = state.take(rows, 1), total[rows], first[rows], dead[rows]
        state, fallen = _cartpole(state, action)
        total, samples = total + ~dead, samples + count - np.count_nonzero(dead)
        dead, action, iteration = dead | fallen, rng.random(count) < 0.5, iteration + 1
    return int(np.bincount(first if dead.all() else first[~dead], minlength=2).argmax()), samples


def _compiled_fmc() -> Decide:
    simulator = planning.GraphSimulator(envs.CartPole())
    state, key = tf.placeholder(tf.float64, [1, 4]), tf.placeholder(tf.int32, [2])
    decision = planning.Planner(simulator, CARTPOLE).fmc(simulator.position(state, state), seed=key)
    call = NestCallable(open_session(), (decision.action, decision.samples), (state, key))
    return lambda root, seed: call((root, np.array([seed, 0])))


def _samples_per_second(decide: Decide) -> float:
    """Over the opening of a game that `decide` plays itself."""
    state, samples, started = np.full((1, 4), 0.01), 0, time.process_time()
    for seed in range(DECISIONS):
        action, taken = decide(state, seed)
        moved, fallen = _cartpole(state.T, np.array([action]))
        assert not fallen, "the planner dropped the pole"
        state, samples = moved.T, samples + int(taken)
    return samples / (time.process_time() - started)


def _race() -> None:
    started = time.process_time()
    compiled = _compiled_fmc()
    compiled(np.zeros((1, 4)), 0)
    compile_seconds = time.process_time() - started
    rounds = [[_samples_per_second(decide) for decide in (compiled, numpy_fmc)] for _ in range(3)]
    ours, peer = map(statistics.median, zip(*rounds, strict=True))
    print("| Walker steps a second | Compiled | NumPy | Ratio | Build and compile |")
    print("| --- | --- | --- | --- | --- |")
    cells = f"{ours:,.0f} | {peer:,.0f} | {ours / peer:.2f} | {compile_seconds:.1f} s"
    print(f"| CartPole, {CARTPOLE.walkers} walkers | {cells} |\n")


class _TimedEmulator:
    """Stands in for an `ALEInterface`, and adds up the time in each of its methods."""

    def __init__(self, ale: Any) -> None:
        self._ale = ale
        self.seconds: collections.Counter[str] = collections.Counter()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._ale, name)

        def timed(*args: Any, **options: Any) -> Any:
            started = time.thread_time()
            result = method(*args, **options)
            self.seconds[name] += time.thread_time() - started  # type: ignore[assignment]
            return result

        setattr(self, name, timed)
        return timed


def _emulator_share(recipe: str) -> str:
    flags = [f"--flagfile={recipe}.cfg"]
    env, search, play = parse_flags(
        flags, [EnvSettings, SwarmSettings, PlaySettings], recipes=RECIPES
    )
    source = EnvSource(env)
    cap = step_cap(source, play.eval_max_steps)
    with tf.Graph().as_default(), contextlib.ExitStack() as stack:
        games = Games(make_game(source), source.spec, 0, ATARI_STEPS)
        planner = GamePlanner(source, search, play, 0, cap, None, stack)
        planner.start(stack.enter_context(open_session()), games)
        game = planner.simulator.env.unwrapped  # type: ignore[attr-defined]
        game.ale = emulator = _TimedEmulator(game.ale)
        started = time.process_time()
        while not games.returns:
            plan = planner.plan(games, games.length)
            for action in plan.actions[: plan.steps]:
                if games.step(action):
                    break
        seconds = time.process_time() - started
    running = emulator.seconds["act"] / seconds
    copying = (emulator.seconds["cloneState"] + emulator.seconds["restoreState"]) / seconds
    return f"| `{recipe}` | {running + copying:.1%} | {running:.1%} | {copying:.1%} |"


def main() -> None:
    with tf.Graph().as_default():
        _race()
    print("| Share of time | In the emulator | Running frames | Saving and restoring |")
    print("| --- | --- | --- | --- |")
    for recipe in ATARI_RECIPES:
        print(_emulator_share(recipe), flush=True)


if __name__ == "__main__":
    main()
