"""DQN's policy: epsilon-greedy choice from the last few frames."""

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import sampling
from rltk.agents.base import Policy, PolicyStep
from rltk.agents.observations import ObservationEncoder
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.agents.value_based.dqn_model import DQNModel
from rltk.agents.value_based.history import empty_history, extend_history, map_frames
from rltk.agents.value_based.iqn_model import IQNModel
from rltk.agents.value_based.value_heads import CategoricalHead, QuantileHead, ScalarHead, ValueHead
from rltk.envs.spaces import EnvSpec, placeholders, row_specs
from rltk.errors import UserError
from rltk.graph import TimeStep, make_key, schedule, split_key
from rltk.graph.nests import map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.networks import ImplicitQuantileNetwork, stack_frames
from rltk.networks.torsos import split_image_reading
from rltk.settings import DQNSettings


class DQNPolicy(Policy):
    """Epsilon-greedy choice among the allowed actions, from a `DQNModel` kept as `model`.

    With a `history` above 1, its state is the frames before the current one.
    """

    exported_extras: tuple[str, ...] = ("q_values",)

    def __init__(
        self, settings: DQNSettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        if not isinstance(spec.action_space, spaces.Discrete):
            raise UserError(f"DQN needs a Discrete action space, not {spec.action_space}")
        self.first_action = int(spec.action_space.start)
        self._settings, self._spec, self._step = settings, spec, step
        head = _value_head(settings)
        size = (int(spec.action_space.n) + settings.dueling) * head.size
        self._arrange, network = split_image_reading(network, settings.history)
        self.model = self._make_model(network, size, head)
        self.encode = ObservationEncoder(spec.observation_space, settings)
        state = placeholders(row_specs(self.initial_state(1)), None)
        self.act(placeholders(spec.timestep(), None), state, make_key(0))

    def epsilon(self) -> tf.Tensor:
        """The current probability of a random action."""
        return schedule(self._step, self._settings.epsilon)

    def initial_state(self, batch_size: int) -> Nest:
        return empty_history(self._spec.timestep().observation, self._settings.history, batch_size)

    def encode_frames(self, frames: Nest) -> Nest:
        """What `model` takes, from `[B, H, ...]` observations."""
        return map_leaves(stack_frames, self._encode_each(frames))

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        frames, state = extend_history(state, timestep)
        # Without a key, noisy layers use their mean weights, and IQN evenly spaced levels.
        draws = self._settings.noisy or self._settings.head == "iqn"
        network_key = None if greedy and draws else split_key(key, 1)[0]
        extras = self._predict(self.encode_frames(frames), network_key)
        q_values, mask = extras["q_values"], timestep.action_mask
        if greedy:
            index = sampling.greedy(q_values, mask=mask)
        else:
            index = sampling.epsilon_greedy(q_values, self.epsilon(), mask=mask, seed=key)
        return PolicyStep(index + self.first_action, extras, state)

    def _encode_each(self, frames: Nest) -> Nest:
        return map_frames(lambda x: self._arrange(self.encode(x)), frames, self._settings.history)

    def _make_model(self, network: NetworkFactory, size: int, head: ValueHead) -> DQNModel:
        settings = self._settings
        double = settings.double and not settings.munchausen
        if settings.head == "iqn" and isinstance(head, QuantileHead):
            torso = bind_network(network, settings.iqn_width, noisy=settings.noisy)
            module = ImplicitQuantileNetwork(
                torso, settings.iqn_width, size // head.size, head.size, noisy=settings.noisy
            )
            return IQNModel(module, double, dueling=settings.dueling, head=head)
        bound = bind_network(network, size, noisy=settings.noisy)
        return DQNModel(bound, double, dueling=settings.dueling, head=head)

    def _predict(self, inputs: Nest, key: TensorLike) -> dict[str, tf.Tensor]:
        return {"q_values": self.model.q_values(inputs, key=key)}


def _value_head(settings: DQNSettings) -> ValueHead:
    if settings.head == "c51":
        return CategoricalHead(settings.atoms, settings.value_min, settings.value_max)
    if settings.head in ("quantile", "iqn"):
        return QuantileHead(settings.atoms, settings.huber_delta or None)
    return ScalarHead(settings.huber_delta or None)
