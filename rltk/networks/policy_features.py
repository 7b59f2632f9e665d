"""A Q-network with a second branch that models the other players."""

from collections.abc import Callable
from typing import NamedTuple

import sonnet as snt
import tensorflow.compat.v1 as tf

from rltk.graph import split_key
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.networks.feedforward import stack_frames
from rltk.networks.noisy import NoisyLinear
from rltk.networks.recurrent import GRU, LSTM
from rltk.networks.signatures import accepted_options

_CORES: dict[str, Callable[..., snt.RNNCore]] = {"lstm": LSTM, "gru": GRU}


class PolicyFeatureOutput(NamedTuple):
    """Rows for the last `U` steps of each of `B` histories, with a history's rows together.

    Attributes:
        values: `[B * U, num_outputs]`.
        logits: `[B * U, M, A]` for the other players' actions; `None` without players.
        states: Each branch's final recurrent state, the Q branch's first; `()` without a core.
    """

    values: tf.Tensor
    logits: TensorLike
    states: tuple[Nest, ...]


class PolicyFeatureNetwork(snt.Module):
    """DPIQN and DRPIQN (Hong et al., 2018), on a nest of `[B, H, ...]` histories.

    The Q head reads the product of two branches, of which the second also predicts the other
    players' actions. With no `players` there is one branch: DQN, or DRQN (Hausknecht and Stone,
    2015).

    Args:
        torso: Gives the branches' inputs side by side, `[N, branches * width]`, before their ReLU.
            It sees the stacked history or, with a core, each frame alone.
        num_outputs: Width of the Q head.
        players: `M`, the number of other players to predict.
        player_actions: `A`, the number of actions that they have.
        core: "none", or "lstm" or "gru" for one in each branch, run from a zero state.
        steps: `U`, how many of the history's last steps to give. Above 1, it needs a core.
        noisy: Make the Q head a `NoisyLinear`.
        layer_norm: Normalise each branch's input before its ReLU.
        name: Name of the module.
    """

    def __init__(
        self,
        torso: Callable[..., tf.Tensor],
        num_outputs: int,
        players: int = 0,
        player_actions: int = 0,
        *,
        core: str = "none",
        steps: int = 1,
        noisy: bool = False,
        name: str = "policy_features",
        layer_norm: bool = False,
    ) -> None:
        super().__init__(name=name)
        if core not in ("none", *_CORES):
            raise ValueError(f"PolicyFeatureNetwork: unknown `core` {core!r}")
        if steps < 1 or (steps > 1 and core == "none"):
            raise ValueError(f"PolicyFeatureNetwork: steps={steps} must be 1, or more with a core")
        self._torso, self._core, self._steps, self._noisy = torso, core, steps, noisy
        self._branches = ("q", "policy") if players else ("q",)
        self._norms = [
            snt.LayerNorm(-1, True, True, name=f"{branch}_norm") if layer_norm else tf.identity
            for branch in self._branches
        ]
        self._q_head = (NoisyLinear if noisy else snt.Linear)(num_outputs, name="q_head")
        self._player_heads = [
            snt.Linear(player_actions, name=f"player_{i}") for i in range(players)
        ]

    # Inside this module's scope, a torso that builds its layers anew would rename them each call.
    @snt.no_name_scope
    def __call__(
        self, frames: Nest, is_training: bool = False, key: TensorLike = None
    ) -> PolicyFeatureOutput:
        torso_key, head_key = (None, None) if key is None else split_key(key)
        options = accepted_options(self._torso, is_training=is_training, key=torso_key)
        if self._core == "none":
            features, states = self._branch_inputs(map_leaves(stack_frames, frames), options), ()
        else:
            features, states = self._recur(frames, options)
        joined = features[0] * features[1] if self._player_heads else features[0]
        values = self._q_head(joined, *([head_key] if self._noisy else []))
        logits = [head(features[1]) for head in self._player_heads]
        return PolicyFeatureOutput(values, tf.stack(logits, 1) if logits else None, states)

    @snt.no_name_scope
    def _branch_inputs(self, inputs: Nest, options: dict[str, object]) -> list[tf.Tensor]:
        parts = tf.split(self._torso(inputs, **options), len(self._branches), 1)
        return [tf.nn.relu(norm(part)) for norm, part in zip(self._norms, parts, strict=True)]

    @snt.no_name_scope
    def _recur(self, frames: Nest, options: dict[str, object]) -> tuple[list[tf.Tensor], Nest]:
        length = leaves(frames)[0].shape.as_list()[1]
        if length < self._steps:
            raise ValueError(f"PolicyFeatureNetwork: {self._steps} steps exceed {length} frames")
        singles = map_leaves(lambda x: tf.reshape(x, [-1, *x.shape.as_list()[2:]]), frames)
        inputs = self._branch_inputs(singles, options)
        width = inputs[0].shape.as_list()[1]
        self._make_cores(width)
        features, states = [], []
        for core, flat in zip(self._cores, inputs, strict=True):
            own = tf.reshape(flat, [-1, length, width])
            outputs, state = [], core.initial_state(tf.shape(own)[0])
            # Windows are short, and written out they train much faster than in a graph loop.
            for frame in tf.unstack(own, axis=1):
                output, state = core(frame, state)
                outputs.append(output)
            features.append(tf.reshape(tf.stack(outputs[-self._steps :], 1), [-1, width]))
            states.append(state)
        return features, tuple(states)

    @snt.once
    def _make_cores(self, width: int) -> None:
        self._cores = [_CORES[self._core](width, name=f"{name}_core") for name in self._branches]
