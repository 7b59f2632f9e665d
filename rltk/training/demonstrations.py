"""Logged transitions as a learner's first experience."""

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.agents import Learner
from rltk.data.transitions import Columns, read_transitions
from rltk.envs import EnvSpec, placeholders
from rltk.envs.spaces import discrete_actions
from rltk.envs.transition_columns import column_names, fitted_columns
from rltk.errors import UserError
from rltk.files import PathLike
from rltk.graph import state_variable
from rltk.runs.job import digest

_BLOCK_ROWS = 1024


class Demonstrations:
    """Shows a learner with replay every row of a file of transitions, once in a run.

    The rows are cut into `num_envs` equal streams, and the first few are repeated to fill the last.

    Attributes:
        rows: The number of rows in the file.
        fingerprint: A digest of them, for `Job.fingerprint`.
    """

    def __init__(self, path: PathLike, spec: EnvSpec, learner: Learner, num_envs: int) -> None:
        self._columns = _read_for(path, spec)
        self.rows, self._num_envs = len(self._columns["reward"]), num_envs
        self.fingerprint = digest(self._columns[name] for name in sorted(self._columns))

        block = placeholders(spec.transition(), None, num_envs)
        self._feeds = column_names(block)
        reached = block.next_timestep._replace(first=tf.zeros_like(block.terminated))
        self._observe = learner.observe(block._replace(next_timestep=reached))
        self._is_loaded = state_variable("demonstrations_loaded", dtype=tf.bool, local=True)
        self._mark_loaded = self._is_loaded.assign(True)

    def load(self, session: tf.Session) -> None:
        """Call it once the variables are initialised or restored. It frees the file's arrays."""
        columns, self._columns = self._columns, {}
        if session.run(self._is_loaded):
            return
        length = -(-self.rows // self._num_envs)
        rows = np.arange(length * self._num_envs).reshape(self._num_envs, length).T % self.rows
        first = columns["first"][rows]
        first[0] = True
        is_last = np.roll(first, -1, axis=0)
        truncated = columns["truncated"][rows] | (is_last & ~columns["terminated"][rows])
        steps = max(1, _BLOCK_ROWS // self._num_envs)
        for start in range(0, length, steps):
            part = slice(start, start + steps)
            block = {name: column[rows[part]] for name, column in columns.items()}
            block |= {"first": first[part], "truncated": truncated[part]}
            session.run(self._observe, {self._feeds[name]: block[name] for name in block})
        session.run(self._mark_loaded)


def _read_for(path: PathLike, spec: EnvSpec) -> Columns:
    """The columns that `spec` has, in its dtypes, with `first` set at every break."""
    specs, space = column_names(spec.transition()), spec.action_space
    actions = discrete_actions(spec) if isinstance(space, spaces.Discrete) else None
    required = [name for name in specs if name not in ("first", "truncated")]
    found = read_transitions(path, required=required, actions=actions)
    try:
        return fitted_columns(found, spec)
    except UserError as error:
        raise UserError(f"{path} does not fit the environment: {error}") from None
