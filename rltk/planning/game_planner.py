"""A planner as a function of the real game."""

import contextlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import planning
from rltk.agents import Policy, PolicyStep
from rltk.envs import EnvSpec, placeholders
from rltk.envs.adapter import GymnasiumAdapter
from rltk.envs.failures import explain_env_error, explained
from rltk.envs.source import EnvSource
from rltk.errors import NotFiniteError, UserError, warn
from rltk.files import policy_folder, user_path
from rltk.graph import TimeStep, fold_in, make_key
from rltk.graph.nests import leaves
from rltk.graph.sessions import NestCallable
from rltk.graph.types import Nest, TensorLike
from rltk.ownership import file_digest
from rltk.planning.games import Games
from rltk.planning.search import FREE_MOVES
from rltk.planning.settings import PlaySettings, SwarmSettings
from rltk.training.export import load_policy

_NOT_FINITE = (
    "in the simulator, a reward or an observation was NaN or infinite, or a value did not fit "
    "its space"
)


class Plan(NamedTuple):
    """An action for each of the next steps, of which `steps` are to be played before a new search.

    Those hold `moves` choices. A path also promises a `reward`, and may be known to be `fatal`.
    """

    actions: list[np.ndarray]
    steps: int
    moves: int
    samples: int
    reward: float | None = None
    fatal: bool = False


class ExportedPrior(Policy):
    """The greedy policy that a run exported. It has its own session, so XLA cannot compile it."""

    def __init__(self, path: Path, spec: EnvSpec) -> None:
        self._actor, self._spec = load_policy(policy_folder(path), spec), spec
        weights = sorted(policy_folder(path).glob("variables/variables.data-*"))
        self.fingerprint = "".join(map(file_digest, weights))

    def initial_state(self, batch_size: int) -> Nest:
        return tuple(map(tf.constant, self._actor.initial_state(batch_size)))

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        seen, spec = leaves(timestep), self._spec.action()

        def run(*arrays: np.ndarray) -> list[np.ndarray]:
            actions, memory = self._actor.act([*arrays[: len(seen)]], [*arrays[len(seen) :]])
            return [*actions, *memory]

        dtypes = [part.dtype for part in (spec, *state)]
        action, *memory = tf.numpy_function(run, [*seen, *state], dtypes)
        action.set_shape(timestep.first.shape.concatenate(spec.shape))
        memory = [tf.ensure_shape(new, old.shape) for new, old in zip(memory, state, strict=True)]
        return PolicyStep(action, {}, tuple(memory))

    def close(self) -> None:
        """Closes its session."""
        self._actor.close()


class GamePlanner:
    """Builds the search that the settings ask for, and runs it from where a real game stands.

    Attributes:
        simulator: What the walkers step.
        driver: "compiled" if XLA runs the search, and otherwise "host".
        fingerprint: A digest of the prior's weights; empty without one.
    """

    def __init__(
        self,
        source: EnvSource,
        settings: SwarmSettings,
        play: PlaySettings,
        seed: int,
        max_steps: int,
        rules: planning.Rules | None,
        resources: contextlib.ExitStack,
    ) -> None:
        if play.replan_every and (play.planner != "wave" or play.replan_every > settings.horizon):
            raise UserError("--replan_every needs --planner=wave, and must be at most --horizon")
        move = settings.walkers * max(settings.repeat, int(settings.repeat_mean))
        if play.planner == "fmc" and settings.budget() <= FREE_MOVES * move:
            warn(
                f"walkers first clone after {FREE_MOVES} moves, so a search this short ignores "
                "rewards; raise --horizon or --samples, or use --planner=shooting"
            )
        self._repeat, self._replan_every = settings.repeat, play.replan_every
        self.simulator = _make_simulator(source, play, resources)
        self.driver = "compiled" if self.simulator.compiles else "host"
        prior, self.fingerprint = None, ""
        if play.prior:
            exported = ExportedPrior(user_path(play.prior), self.simulator.spec)
            resources.callback(exported.close)
            prior = planning.MixedPrior(
                exported, source.spec.action_space, play.prior_epsilon, settings.action_spread
            )
            self.driver, self.fingerprint = "host", exported.fingerprint
        planner = planning.Planner(
            self.simulator,
            settings,
            prior=prior,
            rules=rules,
            jit_compile=self.driver == "compiled",
        )
        root = placeholders(self.simulator.position_specs, 1)
        step, steps_left = tf.placeholder(tf.int64, []), tf.placeholder(tf.int32, [])
        self._feeds = root, step, steps_left
        options = {"steps_left": steps_left, "seed": fold_in(make_key(seed), step)}
        if play.planner == "wave":
            ahead = settings.horizon if play.replan_every else max_steps
            self._result: Any = planner.wave(root, ahead, **options)
        else:
            self._result = getattr(planner, play.planner)(root, **options)

    def start(self, session: tf.Session, games: Games) -> None:
        """Gets ready to `plan`, and compiles."""
        self._call = NestCallable(session, self._result, self._feeds)
        if self.driver == "compiled":
            self._search(games, 0, 1)

    def plan(self, games: Games, step: int) -> Plan:
        """Searches from the open game. The run's `step` chooses the random draws."""
        result = self._search(games, step, games.max_steps - games.length)
        if not result.samples:
            games.review()
            raise UserError("the game goes on, but its action mask allows no action")
        if isinstance(result, planning.Decision):
            return Plan([result.action] * self._repeat, self._repeat, 1, int(result.samples))
        actions = list(np.repeat(result.actions, result.repeats, axis=0))
        steps = min(len(actions), self._replan_every or len(actions))
        moves = int(np.searchsorted(result.repeats.cumsum(), steps)) + 1
        reward = None if self._replan_every else float(result.reward)
        return Plan(actions, steps, moves, int(result.samples), reward, bool(result.dead))

    def _search(self, games: Games, step: int, steps_left: int) -> Any:
        try:
            result = self._call((self._root(games), step, steps_left))
        except tf.errors.OpError as error:
            # A fault of the real game is the likelier cause, and can be named exactly.
            games.review()
            failure = getattr(self.simulator, "failure", None)
            if isinstance(failure, Exception) and not isinstance(failure, UserError):
                raise explain_env_error("the simulator failed", failure) from failure
            if failure:
                raise failure from None
            if "must be finite" in error.message:
                raise NotFiniteError(_NOT_FINITE) from error
            raise UserError(
                f"the search failed: {error.message.strip().splitlines()[0]}"
            ) from error
        if not result.is_finite:
            games.review()
            raise NotFiniteError(_NOT_FINITE)
        return result

    def _root(self, games: Games) -> planning.Position:
        if isinstance(self.simulator, planning.HostSimulator):
            with explained("cannot save the game's state"):
                return self.simulator.capture(games.env, games.observation, games.info)
        game: Any = games.env.unwrapped
        state = game.graph_state if isinstance(game, GymnasiumAdapter) else np.array([game.state])
        observation, _, mask = games.timestep
        return planning.Position(state, observation, mask)


def make_game(source: EnvSource, render: bool = False) -> Any:
    """One plain environment from `source`."""
    env = source.make_env(render=render)
    if hasattr(env, "num_envs"):
        env.close()
        raise UserError(
            f"{source.settings.env} is a vector environment, which cannot be planned in"
        )
    return env


def _make_simulator(
    source: EnvSource, play: PlaySettings, resources: contextlib.ExitStack
) -> planning.Simulator:
    if play.driver == "compiled" and (play.prior or source.graph_env is None):
        why = "XLA cannot compile an exported --prior" if play.prior else source.why_host
        raise UserError(f"--driver=compiled is not possible: {why}")
    if play.driver == "compiled" and play.copy_random_state:
        raise UserError("--copy_random_state needs --driver=host")
    if source.graph_env and play.driver != "host" and not play.copy_random_state:
        return planning.GraphSimulator(source.graph_env)
    env = resources.enter_context(contextlib.closing(make_game(source)))
    if isinstance(env.unwrapped, GymnasiumAdapter):
        raise UserError(
            f"{source.settings.env} lives in the graph, so it cannot be planned in with "
            "--driver=host, --copy_random_state or --env_wrapper"
        )
    view = play.atari_view.replace("auto", "observation" if play.prior else "ram")
    with explained("the simulator failed"):
        return planning.host_simulator(
            env,
            masked=source.spec.masked,
            copy_random_state=play.copy_random_state,
            atari_view=view,
        )
