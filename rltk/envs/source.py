"""From environment settings to the environments that drivers step."""

import contextlib
import dataclasses
import functools
import weakref
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs import registration
from gymnasium.vector import VectorEnv

from rltk.envs import atari, goals, inspection, minatar
from rltk.envs.adapter import GymnasiumAdapter
from rltk.envs.base import GraphEnv
from rltk.envs.failures import explained
from rltk.envs.filtering import keep_keys
from rltk.envs.graph_batch import GraphBatch
from rltk.envs.host import Copies, HostEnvs
from rltk.envs.parallel import Parallel
from rltk.envs.registry import TWINS, graph_env_maker
from rltk.envs.vector import Vectorised
from rltk.errors import UserError, warn
from rltk.settings import EnvSettings
from rltk.settings.loading import load_callable, load_module
from rltk.settings.values import names_in
from rltk.signals import children_ignore_ctrl_c

_DEFAULT_STEP_CAP = 10_000


class EnvSource:
    """Makes the environment that `settings` describe, as often as it is needed.

    Args:
        settings: Which environment, and how it is changed.
        make: Takes the place of `settings.env`: a function that returns a Gymnasium environment,
            a vector environment or a `GraphEnv`.

    Attributes:
        spec: Its spaces, and whether it masks actions.
        time_limit: Its limit on episode length, if one is known.
        step_cap: The length at which evaluation cuts an episode, unless it is given another.
        vector_size: Its own batch size, if it is a vector environment whose size we cannot choose.
        frames_per_second: The speed at which its pictures should be shown.
        graph_env: Its in-graph form, if it has one.
        why_host: Why `--driver=auto` would not compile it; empty if it would.
    """

    def __init__(self, settings: EnvSettings, make: Callable[..., Any] | None = None) -> None:
        self._arguments = settings, make
        if make:
            # Recorded, so that nothing later takes the run for one on the default environment.
            settings = dataclasses.replace(
                settings, env=f"<{getattr(make, '__name__', 'make_env')}>"
            )
        self.settings = settings
        self._wrap = settings.env_wrapper and load_callable("env_wrapper", settings.env_wrapper)
        self._keys = names_in(settings.observation_keys)
        self._id, self._make = (None, make) if make else _resolve(settings)
        entry = _entry_of(self._id)
        self._is_atari = entry is not None and atari.is_atari(entry)
        named = _entry_of(settings.env.rpartition(":")[2])
        self._is_batched = named is not None and graph_env_maker(named) is not None
        self.graph_env: GraphEnv | None = None
        self._adapter: GymnasiumAdapter | None = None
        self._made = weakref.WeakValueDictionary[int, Any]()
        with contextlib.closing(self._create(1)) as env:
            spec, arguments = inspection.probe(env, self.graph_env), self._arguments
            # A source of its own keeps the spec from holding on to this one's environments.
            self.spec = dataclasses.replace(
                spec, goal_rules=lambda: EnvSource(*arguments)._goal_rules()
            )
            layers = inspection.all_layers(env)
            inspection.refuse_running_statistics(layers)
            shown = getattr(env.spec or self.graph_env, "max_episode_steps", None)
            if self._is_atari and isinstance(env, gymnasium.Env):
                shown = shown or atari.longest_game(env)
            shown, hidden = (
                settings.max_episode_steps or shown,
                inspection.wrapper_time_limit(layers),
            )
            self.time_limit: int | None = shown or hidden
            # A hidden limit may be that of an inner episode, of which a wrapper joins several.
            self.step_cap: int = shown or max(hidden or 0, _DEFAULT_STEP_CAP)
            self.frames_per_second: float = env.metadata.get("render_fps") or 30
            is_fixed = isinstance(env, VectorEnv) and self._id is None
            self.vector_size: int | None = env.num_envs if is_fixed else None
            is_batched = isinstance(env, VectorEnv) or self.graph_env is not None
        self._is_parallel = settings.vectorize == "async" and not is_batched
        if settings.vectorize == "async" and is_batched:
            warn(f"--vectorize=async does nothing, since {settings.env} steps its own batch")
        inspection.warn_of_lasting_state(layers, self.spec, lambda: self._create(1))
        twin = _twin_of(self._id)
        if twin and not settings.env_kwargs:
            self.graph_env = twin()
        self.why_host = ""
        if self._wrap:
            self.graph_env, self.why_host = None, "--env_wrapper changes the environment"
        elif self.graph_env is None and twin:
            self.why_host = "--env_kwargs changes the environment"
        elif self.graph_env is None:
            self.why_host = f"{settings.env} has no in-graph copy"
        elif settings.max_episode_steps and self._id:
            self.why_host = "--max_episode_steps changes the environment"
        elif self._is_parallel:
            self.why_host = "--vectorize=async asks for Gymnasium's environments"
        if self._keys and self.graph_env:
            self.graph_env = keep_keys(self.graph_env, self._keys)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Another process makes its own source, which also registers the environment there."""
        return EnvSource, self._arguments

    def host_envs(self, num_envs: int, render: bool = False, training: bool = False) -> HostEnvs:
        """`num_envs` environments for the host, or `vector_size` if that is set.

        Only with `training` can a lost life end an Atari episode.
        """
        if self._is_batched and self.graph_env:
            return GraphBatch(self.graph_env, self.spec, num_envs, self.time_limit)
        if self._is_parallel and num_envs > 1 and not render:
            return Parallel(lambda: self.make_env(training=training), self.spec, num_envs)
        first = self.make_env(num_envs, render, training)
        if isinstance(first, VectorEnv):
            return Vectorised(first, self.spec)
        others = [self.make_env(training=training) for _ in range(num_envs - 1)]
        return Copies([first, *others], self.spec)

    def make_env(self, num_envs: int = 1, render: bool = False, training: bool = False) -> Any:
        """A new Gymnasium environment, with every wrapper that the settings ask for.

        `num_envs` matters only to an id that is registered as a vector environment alone.
        """
        env = self._create(num_envs, render, training)
        for member in inspection.members(env):
            if id(member) in self._made:
                raise UserError(
                    f"{self.settings.env} gave the same {type(member).__name__} object twice; "
                    "training and evaluation each need their own, so make a new one on each call"
                )
            self._made[id(member)] = member
        return env

    def _goal_rules(self) -> goals.GoalRules:
        space, env = self.spec.observation_space, self._adapter and self._adapter.graph_env
        if env and self._wrap:
            raise UserError("--hindsight cannot follow --env_wrapper on an in-graph environment")
        if env:
            return goals.graph_goal_rules(env, space)
        return goals.host_goal_rules(self.make_env(), space)

    def _create(self, num_envs: int, render: bool = False, training: bool = False) -> Any:
        limit = self.settings.max_episode_steps or None
        options = self.settings.env_kwargs | ({"render_mode": "rgb_array"} if render else {})
        with explained(f"cannot make {self.settings.env}"):
            with children_ignore_ctrl_c():
                env = self._unwrapped(num_envs, limit, options)
            if training and self._is_atari and self.settings.life_ends_episode:
                env = atari.LifeEndsEpisode(env)
            env = self._wrap(env) if self._wrap else env
            if self._is_atari:
                atari.refuse_second_preprocessing(env)
        if not isinstance(env, gymnasium.Env | VectorEnv):
            flag = "env_wrapper" if self._wrap else "env"
            raise UserError(f"--{flag} gave {type(env).__name__}, not a Gymnasium environment")
        with explained("--observation_keys cannot be applied"):
            return keep_keys(env, self._keys) if self._keys else env

    def _unwrapped(self, num_envs: int, limit: int | None, options: dict[str, Any]) -> Any:
        if self._id and _is_vector_only(self._id):
            options = options | ({"max_episode_steps": limit} if limit else {})
            return gymnasium.make_vec(self._id, num_envs, **options)
        if self._id:
            return self._make(**{"max_episode_steps": limit} | options)
        env: Any = None if self._adapter else self._make(**options)
        if isinstance(env, GraphEnv):
            self.graph_env, self._adapter = env, GymnasiumAdapter(env)
        if self._adapter:
            env = self._adapter.copy(options.get("render_mode"))
            limit = limit or self._adapter.graph_env.max_episode_steps
        if limit and isinstance(env, VectorEnv):
            raise UserError("--max_episode_steps cannot limit a ready-made vector environment")
        if limit and isinstance(env, gymnasium.Env) and env.has_wrapper_attr("_max_episode_steps"):
            env.set_wrapper_attr("_max_episode_steps", limit)
        return gymnasium.wrappers.TimeLimit(env, limit) if limit else env


def _resolve(settings: EnvSettings) -> tuple[str | None, Callable[..., Any]]:
    """The Gymnasium id, if `settings.env` is one, and the function that makes the environment."""
    reference = settings.env
    if not reference:
        raise UserError("name the environment with --env")
    if reference.startswith("<"):
        raise UserError(f"the environment {reference} was made in Python; name it with --env")
    name = reference
    if ":" in reference:
        name = reference.partition(":")[2]
        found = getattr(load_module("env", reference), name, None)
        if callable(found) and name not in gymnasium.registry:
            return None, found
    atari.register_atari(name)
    minatar.register_minatar(name)
    entry = _entry_of(name)
    if entry and (make_in_graph := graph_env_maker(entry)):
        return None, make_in_graph
    if entry and atari.is_atari(entry):
        make = atari.make_atari if settings.atari_preprocessing else atari.make_raw_atari
        return name, functools.partial(make, entry)
    if entry and minatar.is_minatar(entry):
        return name, functools.partial(minatar.make_minatar, entry)
    # The probe checks what we rely on, and Gymnasium's checker only adds warnings.
    return name, functools.partial(gymnasium.make, name, disable_env_checker=True)


def _entry_of(env_id: str | None) -> registration.EnvSpec | None:
    """What is registered as `env_id`; for an id without a version, its latest."""
    if env_id is None or env_id in gymnasium.registry:
        return gymnasium.registry.get(env_id or "")
    versions = [
        entry for name, entry in gymnasium.registry.items() if name.startswith(f"{env_id}-v")
    ]
    return max(versions, key=lambda entry: entry.version or 0, default=None)


def _twin_of(env_id: str | None) -> type[GraphEnv] | None:
    """The twin, unless the user has registered something else under a built-in id."""
    if env_id not in TWINS:
        return None
    entry = gymnasium.registry[env_id]
    is_original = str(entry.entry_point).startswith("gymnasium.envs.") and not entry.kwargs
    return TWINS[env_id] if is_original else None


def _is_vector_only(env_id: str) -> bool:
    entry = gymnasium.registry.get(env_id)
    return entry is not None and entry.entry_point is None
