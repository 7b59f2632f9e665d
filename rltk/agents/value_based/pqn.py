"""PQN: Q(lambda) on parallel environments, with no replay and no target network."""

import functools
from types import MappingProxyType
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from rltk import losses, returns, sampling
from rltk.agents.base import Cadence, Learner, Metrics, Policy, PolicyStep
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.epochs import bootstrap_values, require_equal_minibatches, run_epochs
from rltk.agents.observations import ObservationEncoder
from rltk.agents.off_policy.categorical import DiscreteActions
from rltk.agents.standard import StandardAgent
from rltk.agents.updates import adam, prefixed, radam
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.envs import EnvSpec, placeholders
from rltk.graph import (
    TimeStep,
    Transition,
    after_running,
    batched_index,
    freeze_collection,
    make_key,
    schedule,
    split_key,
)
from rltk.graph.types import Nest, TensorLike
from rltk.networks import FeedForward, Network
from rltk.replay import Rollout, merge_time
from rltk.settings import PQNSettings

_NORMALIZED = functools.partial(FeedForward, layer_norm=True)


class PQNBatch(NamedTuple):
    """`[N, ...]` raw observations, actions from 0, and targets in the network's units."""

    observation: Nest
    action: tf.Tensor
    target: tf.Tensor


class PQNPolicy(Policy):
    """Epsilon-greedy choice among the allowed actions, from one Q `network`."""

    exported_extras = ("q_values",)

    def __init__(
        self, settings: PQNSettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        self.settings, self._step, self.actions = settings, step, DiscreteActions(spec)
        self.encode = ObservationEncoder(spec.observation_space, settings)
        self.network = Network(bind_network(network, self.actions.size), "pqn")
        self.act(placeholders(spec.timestep(), None), (), make_key(0))

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        q = self.network(self.encode(timestep.observation), key=split_key(key, 1)[0])
        allowed = sampling.mask_values(q, timestep.action_mask)
        if greedy:
            index, extras = sampling.greedy(allowed), {"q_values": q / self.settings.reward_scale}
        else:
            epsilon = schedule(self._step, self.settings.epsilon)
            index = sampling.epsilon_greedy(allowed, epsilon, seed=key)
            extras = {"value": tf.reduce_max(allowed, 1)}
        return PolicyStep(self.actions.to_env(index), extras, state)


class PQNLearner(Learner):
    """Gathers a rollout, works out its `targets` once, and takes several epochs on `loss`."""

    def __init__(
        self,
        settings: PQNSettings,
        policy: PQNPolicy,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        self.settings, self.policy, self.step = settings, policy, step
        self.cadence = Cadence(steps := settings.rollout_length * num_envs)
        self.steps_per_update = settings.epochs * settings.minibatches
        require_equal_minibatches(settings.minibatches, steps)
        specs = spec.transition({"value": tf.TensorSpec([], tf.float32)})._replace(info={})
        self.rollout = Rollout(specs, settings.rollout_length, num_envs)
        # A training pass makes the variables that only training uses.
        advice = "lower --rollout_length, --num_envs or the network's widths"
        with freeze_collection(tf.GraphKeys.UPDATE_OPS), require_batch_memory(advice):
            observation = placeholders(specs.timestep.observation, steps)
            policy.network.train(policy.encode(observation), key=make_key(0))
        make_optimizer = radam if settings.optimizer == "radam" else adam
        self._optimizer = make_optimizer(policy.network.trainable_variables, settings, step)

    def targets(self, rollout: Transition, key: TensorLike) -> tf.Tensor:
        """The `[T, B]` returns of Peng's Q(lambda), which an exploring action does not cut."""
        settings, policy = self.settings, self.policy

        def value(timestep: TimeStep) -> tf.Tensor:
            q = policy.network(policy.encode(timestep.observation), key=key)
            best = tf.reduce_max(sampling.mask_values(q, timestep.action_mask), 1)
            # Where no action is allowed, there is no value to bootstrap from.
            return tf.where_v2(tf.equal(best, -float("inf")), 0.0, best)

        reached = bootstrap_values(value, rollout.next_timestep, rollout.truncated)
        rewards = returns.clip_rewards(rollout.reward) if settings.clip_rewards else rollout.reward
        return returns.lambda_returns(
            settings.reward_scale * rewards,
            tf.where_v2(rollout.terminated, 0.0, settings.gamma),
            tf.concat([rollout.extras["value"][1:], reached[-1:]], 0),
            settings.q_lambda,
            truncated=rollout.truncated,
            final_values=reached,
        )

    def loss(self, batch: PQNBatch, q_values: tf.Tensor) -> tf.Tensor:
        """The `[N]` loss of a minibatch's `[N, A]` `q_values`. Override it for another."""
        return losses.huber(batch.target - batched_index(q_values, batch.action), None)

    def observe(self, transitions: Transition) -> tf.Operation:
        return self.rollout.add(transitions._replace(info={}))

    def truncate_episodes(self) -> tf.Operation:
        return self.rollout.flag_newest(lambda item: item.truncated)

    def update(self, key: TensorLike) -> Metrics:
        settings, rollout = self.settings, self.rollout.read()
        target_key, epoch_key = split_key(key)
        action = self.policy.actions.to_raw(rollout.action)
        target = self.targets(rollout, target_key)
        batch = merge_time(PQNBatch(rollout.timestep.observation, action, target))
        with tf.control_dependencies([target]):
            metrics = run_epochs(
                self._step, batch, epoch_key, settings.epochs, settings.minibatches
            )
        metrics["max_q"] = tf.reduce_mean(rollout.extras["value"]) / settings.reward_scale
        metrics["epsilon"] = schedule(self.step, settings.epsilon)
        # Last, so that acting and learning saw the same statistics.
        with tf.control_dependencies(list(metrics.values())):
            return after_running([self.policy.encode.update(batch.observation)], metrics)

    def _step(self, batch: PQNBatch, key: TensorLike, index: tf.Tensor) -> Metrics:
        output = self.policy.network.train(self.policy.encode(batch.observation), key=key)
        loss = sum(output.losses, tf.reduce_mean(self.loss(batch, output.value)))
        metrics = {"loss": loss} | prefixed("network", output.metrics)
        grad_norm = self._optimizer.minimize(loss, after=[*output.updates, *metrics.values()])
        return after_running([grad_norm], metrics | {"grad_norm": grad_norm})


class PQNAgent(StandardAgent[PQNSettings]):
    """The parallelised Q-network (Gallici et al., 2025), for Discrete actions.

    Layer normalisation is what keeps it stable, so the default `network` has it, and yours should.
    """

    settings_class = PQNSettings
    policy_class = PQNPolicy
    learner_class = PQNLearner
    learns_from_actors = False
    flag_defaults = MappingProxyType({"hidden_norm": "layer"})

    def __init__(
        self, settings: PQNSettings | None = None, network: NetworkFactory = _NORMALIZED
    ) -> None:
        super().__init__(settings, network)
