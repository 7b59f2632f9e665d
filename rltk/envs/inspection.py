"""What can be learned of a Gymnasium environment before any agent plays it."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from rltk.envs.base import GraphEnv
from rltk.envs.failures import explained
from rltk.envs.host import Copies, HostEnvs
from rltk.envs.monitor import Monitor
from rltk.envs.reading import Arrays, Reader, read_reset, read_step
from rltk.envs.recording import play
from rltk.envs.spaces import EnvSpec, map_space, require_usable
from rltk.envs.vector import Vectorised, autoreset_mode, read_members
from rltk.errors import UserError, warn
from rltk.graph.nests import leaves

_TRIAL_STEPS, _WORKER_STEPS = 4, 16


def layers(env: Any) -> Iterator[Any]:
    """`env`'s wrappers from the outside in, then the environment itself."""
    yield env
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        yield from layers(env.env)


def members(env: Any) -> list[Any]:
    """The unwrapped environments that `env` steps in this process."""
    inner = env.unwrapped
    found = [x.unwrapped for x in inner.envs] if isinstance(inner, SyncVectorEnv) else [inner]
    # An environment may hand its steps to another that it holds.
    held = (x for member in found for x in vars(member).values() if isinstance(x, gymnasium.Env))
    return found + list({id(x.unwrapped): x.unwrapped for x in held if x not in found}.values())


def probe(env: Any, graph_env: GraphEnv | None) -> EnvSpec:
    """The spec of `env`. Some environments give their first action mask only after a step."""
    is_vector = isinstance(env, VectorEnv)
    prefix = "single_" if is_vector else ""
    with explained("the environment failed at its first reset or step"):
        pair = getattr(env, f"{prefix}observation_space"), getattr(env, f"{prefix}action_space")
        require_usable(EnvSpec(*pair))
        if is_vector:
            read_members(env)
        _, info = read_reset(env.reset(seed=0))
        is_discrete = isinstance(pair[1], spaces.Discrete | spaces.MultiDiscrete)
        if is_discrete and "action_mask" not in info:
            env.action_space.seed(0)
            action = env.action_space.sample()
            result = env.step(int(action) if np.ndim(action) == 0 else action)
            *_, info = result if is_vector else read_step(result)
    if not isinstance(info, dict) and is_vector:
        raise UserError("a vector environment must give its info as one dict")
    declared = graph_env.info_specs if graph_env else getattr(env.unwrapped, "info_specs", {})
    return EnvSpec(*pair, masked=info.get("action_mask") is not None, info=dict(declared))


def all_layers(env: Any) -> list[Any]:
    """The `layers` of `env`, and of the members of a vector environment.

    A member that lives in another process is stood in for by a new one, which is closed again.
    """
    found, inner = list(layers(env)), env.unwrapped
    if isinstance(inner, SyncVectorEnv):
        found += [layer for member in inner.envs for layer in layers(member)]
    elif isinstance(inner, AsyncVectorEnv):
        with explained(), contextlib.closing(inner.env_fns[0]()) as member:
            _require_safe_in_a_worker(member, autoreset_mode(env))
            found += layers(member)
    return found


def wrapper_time_limit(found: list[Any]) -> int | None:
    """The longest limit of the `TimeLimit` wrappers among these layers. `env.spec` may hide it."""
    limits = (x._max_episode_steps for x in found if isinstance(x, wrappers.TimeLimit))
    return max(limits, default=None)


def refuse_running_statistics(found: list[Any]) -> None:
    """Raises `UserError` if one of these layers normalises by statistics that it keeps updating."""
    for layer in found:
        if not getattr(layer, "update_running_mean", True):
            continue
        name, state = type(layer).__name__, vars(layer)
        if "obs_rms" in state:
            raise UserError(
                f"{name} keeps statistics that evaluation, checkpoints and the exported policy "
                "would lack; remove it, and use --normalize_observations"
            )
        if "return_rms" in state:
            raise UserError(
                f"{name} would rescale the scores too, by statistics that are not saved; remove "
                "it, and use --normalize_returns with an on-policy agent, or --clip_rewards"
            )


def warn_of_lasting_state(found: list[Any], spec: EnvSpec, make: Callable[[], Any]) -> None:
    """Warns if a user's wrapper among these layers seems to remember earlier episodes.

    That is so if two new environments play alike from one seed, and a used one does not.
    """
    own = {
        type(layer).__name__
        for layer in found
        if isinstance(layer, gymnasium.Wrapper | VectorWrapper)
        and (
            type(layer).__module__.partition(".")[0] not in ("gymnasium", "rltk")
            # These call a function of the user's.
            or type(layer).__name__.startswith("Transform")
        )
    }
    if not own:
        return
    # Any fault in these few steps is reported when an agent meets it.
    with contextlib.suppress(UserError):
        with contextlib.closing(as_host_envs(make(), spec)) as envs:
            new, used = _trial(envs), _trial(envs)
        if new == used:
            return
        with contextlib.closing(as_host_envs(make(), spec)) as envs:
            if new == _trial(envs):
                warn(
                    f"the environment, wrapped in {', '.join(sorted(own))}, keeps state from one "
                    "episode to the next. Evaluation, checkpoints and the exported policy lack it; "
                    "for running statistics, use --normalize_observations or --normalize_returns"
                )


def as_host_envs(env: Any, spec: EnvSpec) -> HostEnvs:
    """One environment, or one vector environment, as a batch."""
    return Vectorised(env, spec) if isinstance(env, VectorEnv) else Copies([env], spec)


def _trial(envs: HostEnvs) -> list[bytes]:
    """The observations and rewards of a few random steps, always from the same seed."""
    spec = envs.spec
    space: Any = copy.deepcopy(spec.action_space)
    space.seed(0)

    def act(timestep: Arrays) -> tuple[Arrays, Arrays]:
        if not spec.masked:
            parts = leaves(map_space(lambda _, x: np.array(x), space, space.sample()))
            return [np.stack([part] * envs.num_envs) for part in parts], []
        counts = np.ravel(getattr(space, "nvec", getattr(space, "n", 0)))
        masks = np.split(timestep[-1], np.cumsum(counts)[:-1], axis=1)
        first_allowed = np.stack([mask.argmax(axis=1) for mask in masks], axis=1)
        return [first_allowed.reshape(-1, *space.shape) + space.start], []

    steps = play(envs, envs.reset(0), act, Monitor(spec, envs.num_envs))
    rows = [row for row, _ in itertools.islice(steps, _TRIAL_STEPS)]
    return [np.array(x).tobytes() for row in rows for x in (*row.next_timestep, row.reward)]


def _require_safe_in_a_worker(member: gymnasium.Env, mode: AutoresetMode) -> None:
    """Gymnasium's workers convert observations unchecked, and keep a final one without a copy."""
    reader = Reader(EnvSpec(member.observation_space, member.action_space))
    observation, info = read_reset(member.reset(seed=0))
    reader.timestep([observation], np.ones(1, bool), [])
    actions = copy.deepcopy(member.action_space)
    actions.seed(0)
    # A first frame is often blank, and so fits any dtype.
    for _ in range(_WORKER_STEPS):
        mask: Any = info.get("action_mask")
        is_masked = mask is not None and isinstance(actions, spaces.Discrete)
        action = actions.sample(np.int8(mask)) if is_masked else actions.sample()
        final, _, terminated, truncated, info = read_step(member.step(action))
        before = reader.timestep([final], np.ones(1, bool), [])
        if terminated or truncated:
            break
    if mode != AutoresetMode.SAME_STEP:
        return
    member.reset()
    after = reader.timestep([final], np.ones(1, bool), [])
    if any(a.tobytes() != b.tobytes() for a, b in zip(before, after, strict=True)):
        raise UserError(
            "the environment reuses its observation's memory, so an AsyncVectorEnv in SAME_STEP "
            "mode would lose each final observation; return a copy, or use another autoreset mode"
        )
