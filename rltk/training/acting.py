"""A policy as a function of arrays."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Set
from typing import Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.agents import Policy
from rltk.envs import EnvSpec, placeholders
from rltk.envs.fit import ActionGuard, describe_spaces, require_same_spaces
from rltk.envs.reading import Arrays
from rltk.envs.spaces import mask_size, row_specs
from rltk.errors import NotFiniteError, UserError
from rltk.graph import ArgumentChecker, TimeStep, as_key, make_key
from rltk.graph.nests import map_leaves, name_leaves
from rltk.graph.sessions import failed_assertion, flat_callable
from rltk.runs.saved_model import SPACES, recorded_spaces

# The stochastic policy has no signature, since converters to TFLite would then refuse the model.
SAMPLER = "rltk_sample"


class ActingGraph:
    """One `policy.act` on placeholders of `batch_size` rows, in the default graph."""

    def __init__(
        self, policy: Policy, spec: EnvSpec, batch_size: int | None, key: tf.Tensor, greedy: bool
    ) -> None:
        self.timestep = placeholders(spec.timestep(), batch_size)
        with tf.control_dependencies(None):
            self.initial_state = policy.initial_state(batch_size or 1)
        self.state = placeholders(row_specs(self.initial_state), batch_size)
        self.action, self.extras, self.next_state = policy.act(
            self.timestep, self.state, key, greedy
        )
        self.action = map_leaves(_without_nan, self.action)


def _without_nan(action: tf.Tensor) -> tf.Tensor:
    """Fails before a NaN can reach an environment."""
    if not action.dtype.is_floating:
        return action
    return ArgumentChecker("act").require("action", action, ~tf.is_nan(action), "free of NaN")


def explain_failed_act(timestep: Arrays, error: tf.errors.OpError) -> UserError:
    """Why an assertion in `policy.act` failed on `timestep`."""
    if not all(np.isfinite(part).all() for part in timestep):
        return NotFiniteError("an observation was NaN or infinite")
    assertion = failed_assertion(error)
    return (
        explain_assertion(assertion)
        if assertion
        else UserError(f"the network failed: {error.message}")
    )


def explain_assertion(message: str) -> UserError:
    """The error for a failed assertion in an agent's graph."""
    if "free of NaN" in message:
        return UserError("the policy had no action to take, because the network gave NaN")
    return UserError(f"the network failed: {message}")


class Signature(NamedTuple):
    """A greedy policy's tensors, under the names that an exported policy gives them."""

    inputs: dict[str, tf.Tensor]
    outputs: dict[str, tf.Tensor]
    initial_state: dict[str, tf.Tensor]


def greedy_signature(
    policy: Policy, spec: EnvSpec, greedy: bool = True, with_sampler: bool = False
) -> Signature:
    """Builds the policy for batches of any size.

    Unless it is `greedy`, it gets a new key on each call, and the same ones in every session.
    `with_sampler` adds the stochastic policy on the same inputs, under the name scope `SAMPLER`.
    """
    graph = ActingGraph(policy, spec, None, make_key(0) if greedy else as_key(1), greedy)
    with tf.name_scope(None):
        tf.constant(describe_spaces(spec), name=SPACES)
    state = name_leaves("state", graph.state)
    inputs = _timestep_names(graph.timestep) | state
    if not state:
        del inputs["first"]
    outputs = name_leaves("action", graph.action) | name_leaves("next_state", graph.next_state)
    outputs |= {name: graph.extras[name] for name in policy.exported_extras}
    # A user's policy may explore only at the fixed batch size that drivers give it.
    with contextlib.suppress(ValueError, TypeError):
        if with_sampler:
            _add_sampler(policy, graph)
    return Signature(inputs, outputs, name_leaves("state", graph.initial_state))


def _add_sampler(policy: Policy, graph: ActingGraph) -> None:
    key = tf.placeholder_with_default(make_key(0), [2], f"{SAMPLER}/key")
    action, _, state = policy.act(graph.timestep, graph.state, key)
    outputs = name_leaves("action", map_leaves(_without_nan, action))
    for name, value in (outputs | name_leaves("next_state", state)).items():
        tf.identity(value, f"{SAMPLER}/{name}")


def sampling_signature(signature: Signature, graph: tf.Graph) -> Signature | None:
    """The stochastic form of a loaded policy, with the further input `key`, if it has one."""
    scope = f"{SAMPLER}/"
    ops = [op for op in graph.get_operations() if op.name.startswith(scope)]
    outputs = {op.name.removeprefix(scope): op.outputs[0] for op in ops if op.type == "Identity"}
    if not outputs:
        return None
    inputs = signature.inputs | {"key": graph.get_tensor_by_name(f"{scope}key:0")}
    return signature._replace(inputs=inputs, outputs=outputs)


def _timestep_names(timestep: TimeStep) -> dict[str, Any]:
    parts = map(name_leaves, timestep._fields, timestep)
    return {name: value for part in parts for name, value in part.items()}


class GreedyActor:
    """Runs a `Signature` in a session, on the flat lists of arrays that `HostEnvs` use."""

    def __init__(self, signature: Signature, spec: EnvSpec, session: tf.Session) -> None:
        self._session = session
        inputs, outputs, starts = signature
        timestep, actions = _timestep_names(spec.timestep()), name_leaves("action", spec.action())
        _require_fit(inputs, timestep, ignored={"first", "key", *starts})
        _require_fit({name: x for name, x in outputs.items() if name.startswith("action")}, actions)
        if "q_values" in outputs and outputs["q_values"].shape[1] != mask_size(spec.action_space):
            count = outputs["q_values"].shape[1]
            raise UserError(f"the policy has {count} actions, which do not fit {spec.action_space}")
        if recorded := recorded_spaces(session.graph):
            require_same_spaces(recorded, spec)
        # A policy from before spaces were recorded can only be judged by its actions.
        self._guard = None if recorded else ActionGuard(spec.action_space)
        self._is_fed = [name in inputs for name in timestep]
        self._action_count, self._starts = len(actions), list(starts.values())
        self._state_names = list(starts)
        self._outputs, self._next_state = outputs, [outputs[f"next_{name}"] for name in starts]
        self._feeds = [inputs[name] for name in (*timestep, *starts, "key") if name in inputs]
        self._takes_key = "key" in inputs
        self.seed(0)
        self._act = self._callable([outputs[name] for name in actions])

    def seed(self, seed: int) -> None:
        """Restarts the keys of a stochastic policy."""
        self._random = np.random.default_rng([seed, 2])

    def initial_state(self, batch_size: int) -> Arrays:
        return [np.repeat(row, batch_size, axis=0) for row in self._session.run(self._starts)]

    def act(self, timestep: Arrays, state: Arrays) -> tuple[Arrays, Arrays]:
        """The actions and the next state."""
        outputs = self._run(self._act, timestep, state)
        action, state = outputs[: self._action_count], outputs[self._action_count :]
        return (self._guard(action) if self._guard else action), state

    def after_playing(self, action: Arrays, state: Arrays) -> Arrays:
        """The next `state`, if this Discrete `action` was played in place of the policy's own."""
        return [
            np.asarray(action[0], part.dtype) if name == "state_last_action" else part
            for name, part in zip(self._state_names, state, strict=True)
        ]

    def q_values(self, timestep: Arrays, state: Arrays) -> tuple[np.ndarray, Arrays]:
        """A value agent's `[B, A]` Q-values, and the next state."""
        values, *state = self._run(self._score, timestep, state)
        return values, state

    def close(self) -> None:
        self._session.close()

    @functools.cached_property
    def _score(self) -> Callable[..., Arrays]:
        if "q_values" not in self._outputs:
            raise UserError("the policy gives no Q-values; it must come from a DQN run")
        return self._callable([self._outputs["q_values"]])

    def _callable(self, fetches: list[tf.Tensor]) -> Callable[..., Arrays]:
        return flat_callable(self._session, [*fetches, *self._next_state], self._feeds)

    def _run(self, call: Callable[..., Arrays], timestep: Arrays, state: Arrays) -> Arrays:
        keys = [self._random.integers(2**31, size=2, dtype=np.int32)] if self._takes_key else []
        try:
            return call(*itertools.compress(timestep, self._is_fed), *state, *keys)
        except tf.errors.InvalidArgumentError as error:
            raise explain_failed_act(timestep, error) from error


def _require_fit(
    tensors: dict[str, tf.Tensor], specs: dict[str, tf.TensorSpec], ignored: Set[str] = frozenset()
) -> None:
    ours = {name: f"{x.dtype.name}{x.shape.as_list()[1:]}" for name, x in tensors.items()}
    theirs = {name: f"{x.dtype.name}{x.shape.as_list()}" for name, x in specs.items()}
    for name in sorted((ours.keys() | theirs.keys()) - ignored):
        if ours.get(name) != theirs.get(name):
            raise UserError(
                f"the policy does not fit the environment: its {name} is "
                f"{ours.get(name, 'absent')}, and the environment's {theirs.get(name, 'absent')}"
            )
