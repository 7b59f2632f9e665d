"""Compare the in-graph soccer game with the exact values of its rules, in 1v1.

Example: python -m benchmarks.soccer_rules

Best play knows the opponent's mode and the clock. It exits with status 1 if any mean is more than
four standard errors from its exact value.
"""

import os
import sys
from collections.abc import Callable

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.soccer_reference import STAND, Duel
from rltk.envs import Soccer, SoccerState
from rltk.graph import fold_in, make_key

GAMES = 1_000_000
_BATCH = 50_000

Player = Callable[[SoccerState], np.ndarray]


def make_player(duel: Duel, play: str, best_actions: np.ndarray, seed: int) -> Player:
    """The function from states to actions for `random`, `still` or `best` play."""
    random, width = np.random.default_rng(seed), duel.rules.width
    index = np.zeros([width * 6, width * 6, 2], int)
    for number, (places, carrier) in enumerate(duel.states):
        index[*(y * width + x for x, y in places), carrier] = number
    return {
        "random": lambda state: random.integers(5, size=len(state.clock)),
        "still": lambda state: np.full(len(state.clock), STAND),
        "best": lambda state: best_actions[state.clock, index[*state.cells.T, state.carrier]],
    }[play]


def play_games(env: Soccer, player: Player, games: int, seed: int, xla: bool) -> np.ndarray:
    """The reward of each of `games` games."""

    @tf.function(autograph=False, jit_compile=xla)
    def step(state: SoccerState, action: tf.Tensor, key: tf.Tensor) -> tuple[tf.Tensor, ...]:
        result = env.step(state, action, key)
        return result.state, result.reward

    batch, scores = min(games, _BATCH), []
    keys = fold_in(make_key(seed), np.arange(games // batch * (env.max_episode_steps + 1)))
    for first, *later in keys.numpy().reshape(games // batch, -1, 2):
        state, rewards = env.reset(first, batch)[0], np.zeros(batch)
        for key in later:
            state = SoccerState(*map(np.asarray, state))
            state, reward = step(state, player(state), key)
            rewards = np.where(rewards, rewards, reward)
        scores.append(rewards)
    return np.concatenate(scores)


def main() -> int:
    duel, worst = Duel(), 0.0
    print(f"| Play | Opponent | Exact | Mean of {GAMES:,} games | Standard error |")
    print("| --- | --- | --- | --- | --- |")
    cases = [(a, b) for a in ("random", "still", "best") for b in ("offensive", "defensive")]
    for seed, (play, opponent) in enumerate(cases):
        exact, best_actions = duel.solve(opponent, play)
        player = make_player(duel, play, best_actions, seed)
        rewards = play_games(Soccer(opponent=opponent), player, GAMES, seed, xla=True)
        mean, error = rewards.mean(), rewards.std() / GAMES**0.5
        print(f"| {play} | {opponent} | {exact:.5f} | {mean:.5f} | {error:.5f} |", flush=True)
        worst = max(worst, abs(mean - exact) / max(error, 1 / GAMES))
    return int(worst > 4)


if __name__ == "__main__":
    sys.exit(main())
