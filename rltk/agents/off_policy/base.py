"""What SAC, TD3 and DDPG share: bounded actions, replay, and critics with targets."""

import abc

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import losses
from rltk.agents.actions import BoxActions
from rltk.agents.base import Metrics, Policy, PolicyStep
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.experience import Experience, ReplayLearner
from rltk.agents.observations import ObservationEncoder
from rltk.agents.optimizer import adam, after_running, prefixed
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.envs.spaces import EnvSpec, bounded_entries, placeholders
from rltk.errors import UserError
from rltk.graph import LossOutput, TimeStep, freeze_collection, make_key, split_key, update_target
from rltk.graph.types import Nest, TensorLike
from rltk.networks import Network, NetworkOutput, TargetNetwork
from rltk.settings.actor_critic import OffPolicySettings


class Critics:
    """Action values `Q(observation, action)` with frozen targets, for the caller's own session.

    Args:
        network: As for any agent. It sees a vector observation joined to the action, and any
            other observation as the pair `(observation, action)`.
        count: How many independent critics.
        name: Variable scope.
    """

    def __init__(self, network: NetworkFactory, count: int = 2, name: str = "critics") -> None:
        with tf.variable_scope(None, name, auxiliary_name_scope=False):
            self._online = [Network(bind_network(network, 1), f"online_{i}") for i in range(count)]
            self._targets = [TargetNetwork(q, f"target_{i}") for i, q in enumerate(self._online)]

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """Everything that an optimiser should change."""
        return [variable for q in self._online for variable in q.trainable_variables]

    def values(
        self, observation: Nest, action: tf.Tensor, *, key: TensorLike = None
    ) -> list[tf.Tensor]:
        """Each online critic's `[B]` values of actions `[B, A]`."""
        return [q(_joined(observation, action), key=key)[:, 0] for q in self._online]

    def target_value(
        self, observation: Nest, action: tf.Tensor, *, key: TensorLike = None
    ) -> tf.Tensor:
        """The least of the target critics' values, `[B]`. Call `values` or `loss` first."""
        inputs = _joined(observation, action)
        return tf.reduce_min(tf.concat([q(inputs, key=key) for q in self._targets], 1), 1)

    def loss(
        self,
        observation: Nest,
        action: tf.Tensor,
        reward: TensorLike,
        discount: TensorLike,
        next_value: TensorLike,
        *,
        key: TensorLike = None,
    ) -> LossOutput:
        """The `[B]` TD loss summed over critics, and a `NetworkOutput` with the first's values."""
        outputs = [q.train(_joined(observation, action), key=key) for q in self._online]
        added = [loss for output in outputs for loss in output.losses]
        terms = [
            losses.td_learning(x.value[:, 0], reward, discount, next_value).loss for x in outputs
        ]
        updates = [update for output in outputs for update in output.updates]
        extra = NetworkOutput(outputs[0].value[:, 0], added, updates, outputs[0].metrics)
        return LossOutput(sum(added, tf.add_n(terms)), extra)

    def update_target(self, tau: TensorLike = 1.0) -> tf.Operation:
        """The op that moves the targets a share `tau` of the way to the online critics."""
        pairs = zip(self._targets, self._online, strict=True)
        return tf.group([update_target(target.variables, q.variables, tau) for target, q in pairs])


def _joined(observation: Nest, action: tf.Tensor) -> Nest:
    if tf.is_tensor(observation) and observation.shape.rank == 2:
        return tf.concat([observation, action], 1)
    return observation, action


class BoundedPolicy(Policy):
    """An `actor` network for bounded Box actions. It acts at random during the warm-up."""

    outputs_per_dimension = 1

    def __init__(
        self, settings: OffPolicySettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        space = spec.action_space
        if not (
            isinstance(space, spaces.Box)
            and space.dtype.kind == "f"
            and bounded_entries(space)[0].all()
        ):
            raise UserError(f"this agent needs float Box actions with finite bounds, not {space}")
        self.settings, self._step, self.actions = settings, step, BoxActions(space)
        self.encode = ObservationEncoder(spec.observation_space, settings)
        size = self.outputs_per_dimension * self.actions.size
        self.actor = Network(bind_network(network, size), "actor")
        self.act(placeholders(spec.timestep(), None), (), make_key(0), greedy=True)

    @abc.abstractmethod
    def raw_action(self, outputs: tf.Tensor, key: TensorLike = None) -> tf.Tensor:
        """Actions in [-1, 1] from the actor's outputs: exploring with a `key`, greedy without."""

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        network_key, warmup_key = split_key(key)
        outputs = self.actor(self.encode(timestep.observation), key=network_key)
        raw = self.raw_action(outputs, None if greedy else key)
        if not greedy:
            uniform = tf.random.stateless_uniform(tf.shape(raw), warmup_key, -1, 1)
            raw = tf.where_v2(self._step < self.settings.warmup, uniform, raw)
        return PolicyStep(self.actions.to_env(raw), {}, state)


class OffPolicyLearner(ReplayLearner):
    """Each update trains the critics on a sampled batch, and then calls `improve_actor`."""

    settings: OffPolicySettings

    def __init__(
        self,
        policy: BoundedPolicy,
        critics: Critics,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        super().__init__(policy.settings, spec, num_envs)
        self.policy, self.critics = policy, critics
        # Training passes make the variables that only training uses.
        advice, key = "lower --batch_size or the network's widths", make_key(0)
        with freeze_collection(tf.GraphKeys.UPDATE_OPS), require_batch_memory(advice):
            batch = self._encoded(placeholders(self.specs, self.settings.batch_size))
            policy.actor.train(batch.observation, key=key)
            critics.loss(*batch[:4], batch.reward, key=key)
        critics.target_value(batch.observation, batch.action, key=key)
        self.actor_optimizer = adam(policy.actor.trainable_variables, self.settings, step)
        self._critic_optimizer = adam(critics.trainable_variables, self.settings, step)

    @abc.abstractmethod
    def next_value(self, observation: Nest, key: TensorLike) -> tf.Tensor:
        """The `[B]` value to bootstrap from, of encoded observations."""

    @abc.abstractmethod
    def improve_actor(self, observation: Nest, key: TensorLike) -> Metrics:
        """Trains the actor and moves the targets. Evaluating all the metrics must do both."""

    def update(self, key: TensorLike) -> Metrics:
        sample_key, target_key, critic_key, actor_key = split_key(key, 4)
        sampled = self.replay.sample(self.settings.batch_size, sample_key)
        with tf.control_dependencies([self.policy.encode.update(sampled.observation)]):
            batch = self._encoded(sampled)
        next_value = self.next_value(batch.next_observation, target_key)
        loss, extra = self.critics.loss(*batch[:4], next_value, key=critic_key)
        loss = tf.reduce_mean(loss)
        grad_norm = self._critic_optimizer.minimize(loss, after=extra.updates)
        with tf.control_dependencies([grad_norm]):
            metrics = self.improve_actor(batch.observation, actor_key)
        metrics |= {"loss": loss, "q_value": tf.reduce_mean(extra.value), "grad_norm": grad_norm}
        metrics |= prefixed("critic", extra.metrics)
        return after_running(metrics.values(), metrics)

    def _encoded(self, batch: Experience) -> Experience:
        return batch._replace(
            observation=self.policy.encode(batch.observation),
            action=self.policy.actions.to_raw(batch.action),
            next_observation=self.policy.encode(batch.next_observation),
        )
