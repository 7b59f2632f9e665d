"""What a scripted and a planning player reach in 2v2 soccer, which is too large to solve exactly.

Example: python -m benchmarks.soccer_ceiling

The script carries the ball to the goal, and otherwise chases the carrier, even a team-mate. The
planner is the rollout algorithm on that script (Tesauro and Galperin, 1996). It knows the rules and
the hidden modes, but not the coming random draws. The best possible player scores at least as much.
"""

import itertools
import os
import sys
from collections.abc import Callable

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.soccer_reference import Rules
from benchmarks.soccer_rules import Player, play_games
from rltk.envs import Soccer, SoccerState
from rltk.graph import fold_in, make_key
from rltk.settings import Settings, run_command, setting

_ACTIONS = 5
# A plan holds one action for one of these numbers of steps, and then follows the script.
_HOLDS = (1, 3)
_HORIZON = 40
# Without a discount, a plan that waits looks as good as one that scores.
_DISCOUNT = 0.98

Script = Callable[[SoccerState], tf.Tensor]


class CeilingSettings(Settings):
    """The benchmark."""

    seeds: tuple[int, ...] = setting((0, 1, 2), "The seeds to run.", minimum=0)
    games: int = setting(300, "Games that the planner plays for each seed.", minimum=1)
    rollouts: int = setting(24, "Rollouts that score each plan.", minimum=1)


def make_script(rules: Rules) -> Script:
    """The function from states to the scripted learner's actions."""
    cells = 1 + max(y * rules.width + x for x, y in rules.walkable) + rules.width
    # The action that leads from a cell towards a target, and then towards the nearest goal cell.
    chase, attack = np.zeros([cells, cells], np.int32), np.zeros(cells, np.int32)
    for own in rules.walkable:
        after = np.array([rules.moved(own, action) for action in range(_ACTIONS)])
        row = own[1] * rules.width + own[0]
        attack[row] = np.square(after[:, None] - rules.goals[0]).sum(2).min(1).argmin()
        for x, y in rules.walkable:
            chase[row, y * rules.width + x] = np.square(after - (x, y)).sum(1).argmin()

    def script(state: SoccerState) -> tf.Tensor:
        own, ball = state.cells[:, 0], tf.gather(state.cells, state.carrier, batch_dims=1)
        towards_ball = tf.gather(chase.ravel(), own * cells + ball)
        return tf.where_v2(tf.equal(state.carrier, 0), tf.gather(attack, own), towards_ball)

    return script


def make_planner(env: Soccer, script: Script, rollouts: int, seed: int) -> Player:
    """The function from states to the first action of the plan with the best mean return."""
    first, hold = np.int32(list(itertools.product(range(_ACTIONS), _HOLDS))).T

    @tf.function(autograph=False, jit_compile=True)
    def plan(state: SoccerState, key: tf.Tensor) -> tf.Tensor:
        games, copies = state.clock.shape[0], len(first) * rollouts
        held, steps = (tf.tile(np.repeat(x, rollouts), [games]) for x in (first, hold))

        def step(
            time: tf.Tensor, now: SoccerState, weight: tf.Tensor, total: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            result = env.step(now, tf.where_v2(time < steps, held, script(now)), fold_in(key, time))
            goes_on = ~result.terminated & (result.state.clock < env.max_episode_steps)
            later = weight * _DISCOUNT * tf.cast(goes_on, tf.float32)
            return time + 1, result.state, later, total + weight * result.reward

        start = SoccerState(*(tf.repeat(part, copies, 0) for part in state))
        ones = tf.ones([games * copies])
        total = tf.while_loop(lambda time, *_: time < _HORIZON, step, (0, start, ones, 0 * ones))[3]
        values = tf.reduce_mean(tf.reshape(total, [games, len(first), rollouts]), 2)
        return tf.gather(first, tf.argmax(values, 1))

    # Its keys are apart from those of the real games, which it must not foresee.
    keys = (make_key(2**30 + 1000 * seed + count) for count in itertools.count())
    return lambda state: plan(state, next(keys)).numpy()


def _run(settings: CeilingSettings) -> None:
    env, script = Soccer(2), make_script(Rules(2))
    print(f"| Player | Games | Mean reward, seeds {', '.join(map(str, settings.seeds))} |")
    print("| --- | --- | --- |")
    players = {
        "Scripted": (10_000, lambda seed: script),
        "Planning": (
            settings.games,
            lambda seed: make_planner(env, script, settings.rollouts, seed),
        ),
    }
    for name, (games, make) in players.items():
        means = [play_games(env, make(s), games, s, xla=True).mean() for s in settings.seeds]
        print(f"| {name} | {games:,} | {', '.join(f'{x:.3f}' for x in means)} |", flush=True)


if __name__ == "__main__":
    sys.exit(run_command(_run, [CeilingSettings], about=__doc__))
