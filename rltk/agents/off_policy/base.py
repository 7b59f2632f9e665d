"""What SAC, TD3 and DDPG share: bounded actions, replay, and critics with targets."""

import abc

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import losses
from rltk.agents.actions import BoxActions
from rltk.agents.base import Metrics, Policy, PolicyStep
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.observations import ObservationEncoder
from rltk.agents.off_policy.critics import Critics
from rltk.agents.replay_learner import ReplayLearner, TDLoss
from rltk.agents.updates import adam, prefixed
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.envs.spaces import EnvSpec, bounded_entries, placeholders
from rltk.errors import UserError
from rltk.graph import TimeStep, after_running, freeze_collection, make_key, split_key
from rltk.graph.types import Nest, TensorLike
from rltk.networks import Network
from rltk.replay import ReplayBatch, ReplaySource
from rltk.settings import ReplaySettings
from rltk.settings.actor_critic import OffPolicySettings


class BoundedPolicy(Policy):
    """An `actor` network for bounded Box actions. It acts at random during the warm-up."""

    outputs_per_dimension = 1

    def __init__(
        self, settings: ReplaySettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        space = spec.action_space
        if not (
            isinstance(space, spaces.Box)
            and space.dtype.kind == "f"
            and bounded_entries(space)[0].all()
        ):
            raise UserError(f"this agent needs float Box actions with finite bounds, not {space}")
        self.settings, self._step, self.actions = settings, step, BoxActions(space)
        self.network = network
        self.encode = ObservationEncoder(spec.observation_space, settings)
        size = self.outputs_per_dimension * self.actions.size
        self.actor = Network(bind_network(network, size), "actor")
        self.act(placeholders(spec.timestep(), None), (), make_key(0), greedy=True)

    @property
    def trainable_variables(self) -> list[tf.Variable]:
        """What the actor's loss trains."""
        return self.actor.trainable_variables

    @abc.abstractmethod
    def raw_action(self, outputs: tf.Tensor, key: TensorLike = None) -> tf.Tensor:
        """Actions in [-1, 1] from the actor's outputs: exploring with a `key`, greedy without."""

    def extras(self, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """The `exported_extras`, from the actor's outputs."""
        return {}

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        network_key, warmup_key = split_key(key)
        outputs = self.actor(self.encode(timestep.observation), key=network_key)
        raw = self.raw_action(outputs, None if greedy else key)
        if not greedy:
            uniform = tf.random.stateless_uniform(tf.shape(raw), warmup_key, -1, 1)
            raw = tf.where_v2(self._step < self.settings.warmup, uniform, raw)
        return PolicyStep(self.actions.to_env(raw), self.extras(outputs) if greedy else {}, state)


class OffPolicyLearner(ReplayLearner):
    """Trains `num_critics` `critics` on `critic_loss`, and then the actor on `actor_loss`.

    The methods that `learn` calls see encoded observations, and actions scaled to [-1, 1]. The
    learner adds the networks' own losses.
    """

    settings: OffPolicySettings
    policy: BoundedPolicy
    num_critics = 2

    def __init__(
        self,
        settings: OffPolicySettings,
        policy: BoundedPolicy,
        source: ReplaySource,
        step: tf.Variable,
    ) -> None:
        super().__init__(settings, policy, source, step)
        self.critics = self.make_critics()
        # Training passes make the variables that only training uses.
        advice, key = "lower --batch_size, the network's widths or --n_step", make_key(0)
        with freeze_collection(tf.GraphKeys.UPDATE_OPS), require_batch_memory(advice):
            batch = self.encoded(source.sample(key))
            policy.actor.train(batch.observation, key=key)
            self.critics.train(batch.observation, batch.action, key=key)
        self.critics.target_values(batch.observation, batch.action, key=key)
        self._actor_optimizer = adam(policy.trainable_variables, settings, step)
        self._critic_optimizer = adam(
            self.critics.trainable_variables, settings, step, factor=settings.critic_rate_factor
        )

    def make_critics(self) -> Critics:
        """Builds the critics, on the policy's kind of network."""
        return Critics(self.policy.network, self.num_critics)

    @abc.abstractmethod
    def next_value(self, observation: Nest, key: TensorLike) -> tf.Tensor:
        """The `[B]` value of next observations, to bootstrap from."""

    @abc.abstractmethod
    def actor_loss(
        self, batch: ReplayBatch, outputs: tf.Tensor, key: TensorLike
    ) -> tuple[tf.Tensor, Metrics]:
        """The scalar loss of the actor's `outputs` at `batch.observation`, and scalars to log."""

    def critic_loss(self, batch: ReplayBatch, values: list[tf.Tensor], key: TensorLike) -> TDLoss:
        """Each row's loss, before weighting, from each critic's `[B]` `values` of its action."""
        return self.td_loss(batch, values, self.next_value(batch.next_observation, key))

    def td_loss(self, batch: ReplayBatch, values: list[tf.Tensor], next_value: tf.Tensor) -> TDLoss:
        """The critics' summed squared errors, for a target that bootstraps from `next_value`."""
        terms = [losses.td_learning(q, batch.reward, batch.discount, next_value) for q in values]
        error = tf.add_n([tf.abs(term.extra.td_error) for term in terms]) / len(terms)
        return TDLoss(tf.add_n([term.loss for term in terms]), error)

    def update(self, key: TensorLike) -> Metrics:
        # `learn` splits the same key, and leaves its first part for sampling.
        return self.learn(self.source.sample(split_key(key, 1)[0]), key)

    def learn(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        _, target_key, critic_key, actor_key = split_key(key, 4)
        with tf.control_dependencies([self.policy.encode.update(batch.observation)]):
            encoded = self.encoded(batch)
        output = self.critics.train(encoded.observation, encoded.action, key=critic_key)
        td = self.critic_loss(encoded, output.value, target_key)
        loss = sum(output.losses, batch.mean(td.loss))
        reprioritised = self.source.update_priorities(batch, td.td_error)
        # The metrics must read the weights before the step changes them.
        before = [*output.updates, reprioritised, *td.metrics.values()]
        grad_norm = self._critic_optimizer.minimize(loss, after=before)
        with tf.control_dependencies([grad_norm]):
            metrics = self.improve_actor(encoded, actor_key)
        metrics |= {"loss": loss, "q_value": tf.reduce_mean(output.value[0])}
        metrics |= {"grad_norm": grad_norm, **td.metrics} | prefixed("critic", output.metrics)
        return after_running(metrics.values(), metrics)

    def validation_losses(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        batch, (target_key, critic_key, actor_key) = self.encoded(batch), split_key(key, 3)
        values = self.critics.values(batch.observation, batch.action, key=critic_key)
        outputs = self.policy.actor(batch.observation, key=split_key(actor_key, 1)[0])
        actor_loss, metrics = self.actor_loss(batch, outputs, actor_key)
        loss = batch.mean(self.critic_loss(batch, values, target_key).loss)
        return {"loss": loss, "actor_loss": actor_loss} | metrics

    def improve_actor(self, batch: ReplayBatch, key: TensorLike) -> Metrics:
        """Trains the actor and moves the targets. Evaluating any of the metrics does both."""
        output = self.policy.actor.train(batch.observation, key=split_key(key, 1)[0])
        loss, metrics = self.actor_loss(batch, output.value, key)
        loss = sum(output.losses, loss)
        stepped = self._actor_optimizer.minimize(loss, after=[*output.updates, *metrics.values()])
        with tf.control_dependencies([stepped]):
            moved = self.update_targets()
        metrics = {"actor_loss": loss} | metrics | prefixed("actor", output.metrics)
        return after_running([moved], metrics)

    def update_targets(self) -> tf.Operation:
        """Moves the target networks a share `target_tau` of the way to the online ones."""
        return self.critics.update_target(self.settings.target_tau)

    def encoded(self, batch: ReplayBatch) -> ReplayBatch:
        """`batch` as the losses see it."""
        return batch._replace(
            observation=self.policy.encode(batch.observation),
            action=self.policy.actions.to_raw(batch.action),
            next_observation=self.policy.encode(batch.next_observation),
        )
