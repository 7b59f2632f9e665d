"""Logging transitions with the Q-values of a teacher: a saved DQN, or a finite world's own."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import sampling
from rltk.abstraction import TabularMDP, value_iteration
from rltk.data.transitions import Columns
from rltk.envs import EnvSpec, FiniteWorld
from rltk.envs.graph_batch import GraphBatch
from rltk.envs.host import HostEnvs
from rltk.envs.monitor import Monitor
from rltk.envs.reading import Arrays
from rltk.envs.recording import Recorder, play
from rltk.envs.source import EnvSource
from rltk.envs.spaces import discrete_actions
from rltk.envs.transition_columns import column_names
from rltk.errors import UserError
from rltk.files import policy_folder
from rltk.graph import Transition
from rltk.graph.nests import leaves, map_leaves, name_leaves
from rltk.graph.sessions import NestCallable, open_session
from rltk.memory import require_memory
from rltk.training.export import load_policy

_NUM_ENVS = 16
_ROWS_AT_ONCE = 512
_VALUES = ("q_values", "next_q_values")


class _Teacher(Protocol):
    def values(self, timestep: Arrays) -> np.ndarray:
        """`[B, A]`, for the states that the environments are in."""

    def next_values(self, action: np.ndarray, reached: Arrays) -> np.ndarray:
        """`[B, A]`, for the states that `action` then led to, before any reset."""


class _ExactTeacher:
    def __init__(self, world: FiniteWorld, envs: GraphBatch, gamma: float) -> None:
        mdp = TabularMDP(world.rewards, world.endings, world.successors)
        self._table = value_iteration(mdp, gamma, tolerance=1e-9, max_sweeps=10_000)
        self._successors, self._envs = world.successors, envs

    def values(self, timestep: Arrays) -> np.ndarray:
        self._index = self._envs.state[0]
        return self._table[self._index]

    def next_values(self, action: np.ndarray, reached: Arrays) -> np.ndarray:
        return self._table[self._successors[self._index, action]]


class _SavedTeacher:
    def __init__(self, path: Path, envs: HostEnvs, stack: contextlib.ExitStack) -> None:
        actor = load_policy(policy_folder(path), envs.spec)
        self._actor = stack.enter_context(contextlib.closing(actor))
        self._state = actor.initial_state(envs.num_envs)

    def values(self, timestep: Arrays) -> np.ndarray:
        values, self._state = self._actor.q_values(timestep, self._state)
        return values

    def next_values(self, action: np.ndarray, reached: Arrays) -> np.ndarray:
        return self._actor.q_values(reached, self._state)[0]


def collect_transitions(
    sources: Sequence[EnvSource],
    rows: int,
    *,
    policies: Sequence[Path] = (),
    epsilon: float = 0.1,
    gamma: float = 0.9,
    seed: int = 0,
) -> Columns:
    """Plays epsilon-greedily, and gives the columns of a file of transitions.

    Args:
        sources: One environment for each of M tasks. They share the rows equally.
        rows: How many transitions.
        policies: For each task, a finished DQN run. Without them, the environments must be
            `FiniteWorld`s, whose exact Q-values are used.
        epsilon: The probability of a random action.
        gamma: The discount of exact Q-values.
        seed: Of the episodes and the random actions.

    Returns:
        The usual columns, with `q_values` and `next_q_values` of every task, `[rows, M, A]`.
    """
    spec, random = sources[0].spec, np.random.default_rng(seed)
    values = tf.TensorSpec([len(sources), len(discrete_actions(spec))], tf.float32)
    if policies and len(policies) != len(sources):
        raise UserError(f"--policy names {len(policies)} runs, for {len(sources)} tasks")
    layout = spec.transition(dict.fromkeys(_VALUES, values))
    size = sum(item.dtype.size * item.shape.num_elements() for item in leaves(layout))
    require_memory("collecting", rows * size, "lower --rows")
    table = map_leaves(lambda x: np.zeros((rows, *x.shape), x.dtype.as_numpy_dtype), layout)
    bounds = np.linspace(0, rows, len(sources) + 1).astype(int)
    for task, (start, stop) in enumerate(itertools.pairwise(bounds)):
        with contextlib.ExitStack() as stack:
            envs, teachers = _open(sources, task, policies, gamma, stack)
            choose = _explorer(spec, epsilon, stack)
            streams = np.array_split(np.arange(start, stop), envs.num_envs)
            blocks = _play(envs, teachers, task, choose, random, layout, len(streams[0]))
            _fill(table, blocks, streams)
        last = [stream[-1] for stream in streams if len(stream)]
        table.truncated[last] |= ~table.terminated[last]
    return column_names(table) | {name: table.extras[name] for name in _VALUES}


def label_with_policies(columns: Columns, spec: EnvSpec, policies: Sequence[Path]) -> Columns:
    """`columns` with the `q_values` and `next_q_values` that saved DQNs give their states."""
    values: dict[str, list[np.ndarray]] = {"": [], "next_": []}
    rows, specs = len(columns["action"]), spec.timestep()
    for path in policies:
        with contextlib.closing(load_policy(policy_folder(path), spec)) as actor:
            if actor.initial_state(1):
                raise UserError(f"{path} has a memory, so it cannot score single rows of --data")
            for prefix, found in values.items():
                parts = name_leaves(f"{prefix}observation", specs.observation)
                timestep = [
                    columns[name].reshape(rows, *item.shape).astype(item.dtype.as_numpy_dtype)
                    for name, item in parts.items()
                ]
                timestep.append(np.zeros(rows, bool))
                if spec.masked:
                    timestep.append(np.ones((rows, *specs.action_mask.shape), bool))
                batches = (
                    [part[start : start + _ROWS_AT_ONCE] for part in timestep]
                    for start in range(0, rows, _ROWS_AT_ONCE)
                )
                found.append(np.concatenate([actor.q_values(batch, [])[0] for batch in batches]))
    return columns | {f"{prefix}q_values": np.stack(found, 1) for prefix, found in values.items()}


def _open(
    sources: Sequence[EnvSource],
    task: int,
    policies: Sequence[Path],
    gamma: float,
    stack: contextlib.ExitStack,
) -> tuple[HostEnvs, Sequence[_Teacher]]:
    source = sources[task]
    if policies:
        envs = stack.enter_context(contextlib.closing(source.host_envs(_NUM_ENVS)))
        return envs, [_SavedTeacher(path, envs, stack) for path in policies]
    worlds = [each.graph_env for each in sources if isinstance(each.graph_env, FiniteWorld)]
    if not worlds:
        raise UserError(
            f"exact Q-values are not known for {source.settings.env} as it is set up; give a "
            "finished DQN run as --policy"
        )
    batch = GraphBatch(worlds[task], source.spec, _NUM_ENVS, source.time_limit)
    stack.callback(batch.close)
    return batch, [_ExactTeacher(world, batch, gamma) for world in worlds]


def _explorer(spec: EnvSpec, epsilon: float, stack: contextlib.ExitStack) -> NestCallable:
    """From Q-values, a list with any mask, and a key to the indices of actions."""
    shape = [None, len(discrete_actions(spec))]
    with tf.Graph().as_default():
        values, key = tf.placeholder(tf.float32, shape), tf.placeholder(tf.int32, [2])
        mask = tf.placeholder(tf.bool, shape) if spec.masked else None
        index = sampling.epsilon_greedy(values, epsilon, mask=mask, seed=key)
        session = open_session()
        stack.callback(session.close)
        return NestCallable(session, index, (values, mask, key))


def _play(
    envs: HostEnvs,
    teachers: Sequence[_Teacher],
    task: int,
    choose: NestCallable,
    random: np.random.Generator,
    specs: Transition,
    steps: int,
) -> Iterator[Transition]:
    """Blocks of `steps` steps in all, with every teacher's values as their extras."""
    first_action = discrete_actions(envs.spec).start

    def act(timestep: Arrays) -> tuple[Arrays, Arrays]:
        values = np.stack([teacher.values(timestep) for teacher in teachers], 1)
        mask = timestep[-1] if envs.spec.masked else None
        index = choose((values[:, task], mask, random.integers(2**31, size=2)))
        return [index + first_action], [values]

    recorder, monitor = Recorder(specs, envs.num_envs), Monitor(envs.spec, envs.num_envs)
    # Larger seeds are left to evaluation.
    played = play(envs, envs.reset(int(random.integers(2**30))), act, monitor)
    for start in range(0, steps, _ROWS_AT_ONCE // _NUM_ENVS):
        while len(recorder.rows) < min(steps - start, _ROWS_AT_ONCE // _NUM_ENVS):
            row, filler = next(played)
            index = row.action[0] - first_action
            reached = list(row.next_timestep)
            next_values = np.stack([x.next_values(index, reached) for x in teachers], 1)
            extras = dict(zip(_VALUES, [*row.extras, next_values], strict=True))
            recorder.add(row._replace(extras=leaves(extras)), filler)
        monitor.review()
        yield recorder.take()


def _fill(table: Transition, blocks: Iterator[Transition], streams: list[np.ndarray]) -> None:
    """Writes each environment's steps to the rows of `table` that its stream lists."""
    start = 0
    for block in blocks:
        stop = start + len(block.reward)
        for column, values in zip(leaves(table), leaves(block), strict=True):
            for index, stream in enumerate(streams):
                column[stream[start:stop]] = values[: len(stream[start:stop]), index]
        start = stop
