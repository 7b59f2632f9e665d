"""Starting an agent from the weights of another run, for `--init_from`."""

import re
from collections.abc import Mapping, Sequence

import tensorflow.compat.v1 as tf

from rltk.errors import UserError, warn
from rltk.files import user_path
from rltk.runs.display import say
from rltk.runs.loading import read_checkpoint

# The state of optimisers and of logging, which starts afresh.
_BOOKKEEPING = re.compile(r"(/(Adam|RMSProp|Momentum|Adagrad)|beta\d_power)(_\d+)?$|^averages/")
# These change what the same weights compute.
_MEANINGFUL_FLAGS = (
    "activation",
    "branch_norm",
    "convolution_layers",
    "hidden_norm",
    "history",
    "normalize_observations",
    "normalize_pixels",
    "observation_keys",
    "scale_observations",
    "value_max",
    "value_min",
)


class WarmStart:
    """Reads what the run at `source` has for the default graph. Refuses it if that is no weight.

    Args:
        source: A run folder or a checkpoint.
        policy_variables: Loaded whatever their dtype. Other integer variables are counters.
        flags: The text of this run's flags.
    """

    def __init__(
        self, source: str, policy_variables: Sequence[tf.Variable], flags: Mapping[str, str]
    ) -> None:
        own = {variable.op.name for variable in policy_variables}
        wanted = {
            variable.op.name: variable
            for variable in tf.global_variables()
            if variable.op.name in own
            or (variable.dtype.is_floating and not _BOOKKEEPING.search(variable.op.name))
        }
        try:
            self._snapshot = read_checkpoint(user_path(source), lambda _: wanted)
        except UserError as error:
            raise UserError(f"--init_from={error}") from error
        self._misfits = self._snapshot.misfits(list(wanted.values()))
        self._variables = [x for name, x in wanted.items() if name not in self._misfits]
        if not any(variable.trainable for variable in self._variables):
            raise UserError(
                f"--init_from={source}: no weight of that {self._snapshot.manifest['command']} run "
                f"fits this agent: {', '.join(self._misfits.values())}"
            )
        theirs = self._snapshot.manifest["flags"]
        self._changes = [
            f"--{name}={theirs[name]}"
            for name in _MEANINGFUL_FLAGS
            if name in theirs and theirs[name] != flags.get(name, theirs[name])
        ]

    def load(self, session: tf.Session) -> None:
        """Sets the variables that fit, and warns of the others."""
        snapshot = self._snapshot
        snapshot.assign(session, self._variables)
        say(f"Loaded {len(self._variables)} variables from {snapshot.path}.")
        if self._misfits:
            warn(f"--init_from could not load {', '.join(self._misfits.values())}")
        if self._changes:
            warn(f"the weights of --init_from were trained with {' '.join(self._changes)}")
