"""Playing with a swarm planner, as a job."""

import collections
import contextlib
import dataclasses
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import planning
from rltk.envs.failures import filming
from rltk.envs.monitor import EpisodeSums
from rltk.envs.source import EnvSource
from rltk.errors import UserError, warn
from rltk.graph import state_variable
from rltk.planning.game_planner import GamePlanner, make_game
from rltk.planning.games import Games, film_game
from rltk.planning.priors import require_plannable
from rltk.planning.settings import PlaySettings, SwarmSettings
from rltk.runs.job import Job, Totals, add_totals
from rltk.runs.variables import VariableStore
from rltk.training import evaluation
from rltk.training.drivers.driver import episode_totals


@dataclasses.dataclass
class _Counts:
    steps: int = 0
    next_search: int = 0
    searches: int = 0
    moves: int = 0
    samples: int = 0
    most_samples: int = 0


class SwarmJob(Job):
    """Plays `play.eval_episodes` games of `source`, on the seeds that agents are scored on.

    Its state is the actions chosen so far. A resumed run plays them again, and so equals an
    unbroken one.
    """

    products = ("game.gif", "transitions.npz")
    curve_metrics = ("return_so_far", "episode_return")
    fingerprinted = "the weights of --prior"
    older_fingerprints = ("",)

    def __init__(
        self,
        source: EnvSource,
        settings: SwarmSettings,
        play: PlaySettings,
        seed: int,
        rules: planning.Rules | None = None,
    ) -> None:
        require_plannable(source.spec.action_space)
        self._source, self._play, self._first_seed = source, play, evaluation.episode_seed(seed)
        cap = min(evaluation.step_cap(source, play.eval_max_steps), source.time_limit or 2**30)
        with contextlib.ExitStack() as stack:
            env = stack.enter_context(contextlib.closing(make_game(source)))
            self._planner = GamePlanner(source, settings, play, seed, cap, rules, stack)
            is_atari = isinstance(self._planner.simulator, planning.AtariSimulator)
            by_life = is_atari and source.settings.life_ends_episode
            self._games = Games(env, source.spec, self._first_seed, cap, by_life)
            self._resources = stack.pop_all()
        self.fingerprint = self._planner.fingerprint
        action = source.spec.action()
        shape = action.shape.as_list()
        empty = tf.zeros([0, *shape], action.dtype)
        variables = [
            tf.Variable(empty, False, name="actions", shape=[None, *shape], use_resource=True),
            state_variable("counts", [len(dataclasses.fields(_Counts))]),
            state_variable("reward", dtype=tf.float64),
        ]
        self._store = VariableStore(variables)
        self._action_shape = shape
        self._promise: float | None = None

    def start(self, session: tf.Session) -> None:
        print(f"Planning with the {self._planner.driver} driver.", file=sys.stderr)
        if isinstance(self._planner.simulator, planning.HostSimulator):
            self._planner.simulator.before_move = self.check_stop
        self._session, saved = session, self._store.read(session)
        actions, counts, reward = (saved[name] for name in self._store.names)
        self._counts = _Counts(*counts.tolist())
        self._played = list(actions[: self._counts.steps])
        self._planned = collections.deque(actions[self._counts.steps :])
        for action in self._played:
            self.check_stop()
            self._games.step(action)
        if self._reward() != reward:
            raise UserError(
                f"{self._source.settings.env} did not repeat the saved games from their seeds and "
                "actions, so the run cannot resume; choose another --logdir"
            )
        self._planner.start(session, self._games)
        self.is_done = len(self._games.returns) >= self._play.eval_episodes

    def advance(self, until: int) -> tuple[int, Totals]:
        games, counts = self._games, self._counts
        totals: Totals = {}
        while counts.steps < until and not self.is_done:
            if self._planned and not games.allows(self._planned[0]):
                self._planned.clear()
            if not self._planned or counts.steps >= counts.next_search:
                self._plan(totals)
            self._played.append(self._planned.popleft())
            counts.steps += 1
            total = games.returns[-1] if (ended := games.step(self._played[-1])) else games.total
            add_totals(totals, {"return_so_far": (total, 1)})
            if ended:
                self._planned.clear()
                add_totals(totals, episode_totals(1, EpisodeSums(games.lengths[-1], total)))
                self.is_done = len(games.returns) >= self._play.eval_episodes
            if not self._planned:
                self._check_promise(total)
        games.review()
        actions = np.reshape([*self._played, *self._planned], [-1, *self._action_shape])
        state = map(np.asarray, (actions, dataclasses.astuple(counts), self._reward()))
        self._store.write(self._session, dict(zip(self._store.names, state, strict=True)))
        return counts.steps, totals

    def finish(self, folder: Path) -> dict[str, Any]:
        games, counts, simulator = self._games, self._counts, self._planner.simulator
        if not self.is_done:
            scored = "the finished ones" if games.returns else "the open game"
            warn(f"--steps ran out before the games did; the score is that of {scored}")
        evaluation.warn_of_cuts(games.cut, len(games.returns), games.max_steps, "games")
        if counts.steps:
            games.save(folder / "transitions.npz")
        if self._play.gif:
            self._film(folder / "game.gif")
        result: dict[str, Any] = {"planner": self._play.planner, "driver": self._planner.driver}
        result |= evaluation.return_scores("eval", np.array(games.returns or [games.total]))
        result |= {
            "eval_episodes": len(games.returns),
            "eval_episodes_cut": games.cut,
            "eval_returns": games.returns,
            "eval_terminations": games.terminations,
            "samples": counts.samples,
            "samples_per_action": counts.samples / max(counts.moves, 1),
            "copy_random_state": self._play.copy_random_state,
        }
        if isinstance(simulator, planning.AtariSimulator):
            frames = simulator.frames_per_step
            result["frames_per_search"] = frames * counts.samples / max(counts.searches, 1)
            result["most_frames_per_search"] = frames * counts.most_samples
        return result

    def close(self) -> None:
        self._resources.close()

    def _plan(self, totals: Totals) -> None:
        games, counts = self._games, self._counts
        if games.length < self._play.skip_steps:
            self._planned.append(games.idle_action())
            return
        plan = self._planner.plan(games, counts.steps)
        if not (plan.fatal and len(self._planned) > len(plan.actions)):
            self._planned = collections.deque(plan.actions)
        counts.next_search = counts.steps + plan.steps
        self._promise = None if plan.reward is None else games.total + plan.reward
        counts.searches += 1
        counts.moves += plan.moves
        counts.samples += plan.samples
        counts.most_samples = max(counts.most_samples, plan.samples)
        add_totals(totals, {"samples": (plan.samples, 1)})

    def _check_promise(self, total: float) -> None:
        promise, self._promise = self._promise, None
        if promise is not None and not math.isclose(total, promise, rel_tol=1e-3, abs_tol=1e-6):
            warn(
                f"the path promised a return of {promise:.6g} and gave {total:.6g}; Swarm Wave "
                "suits only deterministic games, so try --planner=fmc"
            )

    def _reward(self) -> float:
        return sum(self._games.returns) + self._games.total

    def _film(self, path: Path) -> None:
        actions = self._played[: self._games.lengths[0]] if self._games.lengths else self._played
        source = self._source
        with filming(path), contextlib.closing(make_game(source, render=True)) as env:
            film_game(env, source.spec, self._first_seed, actions, source.frames_per_second, path)
