"""What the on-policy agents share: a policy, rollouts and their targets."""

import abc
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import tensorflow.compat.v1 as tf

from rltk import returns
from rltk.agents.base import Cadence, Learner, Metrics, Policy, PolicyStep
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.epochs import bootstrap_values, require_equal_minibatches, run_epochs
from rltk.agents.observations import ObservationEncoder
from rltk.agents.on_policy.actor_critic_model import ActorCriticModel, Prediction
from rltk.agents.on_policy.reward_scaling import RewardScaler
from rltk.agents.standard import StandardAgent
from rltk.agents.user_networks import NetworkFactory
from rltk.envs.spaces import EnvSpec, placeholders, row_specs
from rltk.errors import UserError
from rltk.graph import (
    TimeStep,
    Transition,
    after_running,
    freeze_collection,
    make_key,
    split_key,
)
from rltk.graph.nests import leaves, map_leaves
from rltk.graph.types import Nest, TensorLike
from rltk.networks import RunningMoments
from rltk.replay import Rollout, merge_time
from rltk.settings.actor_critic import OnPolicySettings

SettingsType = TypeVar("SettingsType", bound=OnPolicySettings)


class ActorCriticPolicy(Policy):
    """Draws from an `ActorCriticModel`, kept as `model`.

    Greedy acting also gives the `value`, and the `logits` or the `mean` and `log_std`.
    """

    exported_extras: tuple[str, ...] = ("value",)

    def __init__(
        self, settings: OnPolicySettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        self.model = ActorCriticModel(network, spec.action_space, settings)
        self.encode = ObservationEncoder(spec.observation_space, settings)
        # Without `normalize_returns` they are never updated, and leave values as they are.
        self.return_moments = RunningMoments(name="return_moments")
        timestep = placeholders(spec.timestep(), None)
        state = placeholders(row_specs(self.initial_state(1)), None)
        distribution = self.predict(timestep, state, make_key(0)).distribution
        self.exported_extras += tuple(self.model.actions.parameters(distribution))

    def initial_state(self, batch_size: int) -> Nest:
        return self.model.initial_state(batch_size)

    def extra_specs(self) -> dict[str, Nest]:
        """One row of the `extras` that acting gives the learner."""
        state = row_specs(self.initial_state(1))
        return {"raw_action": self.model.actions.raw_spec, "state": state, "next_state": state}

    def predict(
        self, timestep: TimeStep, state: Nest, key: TensorLike, is_training: bool = False
    ) -> Prediction:
        """The model's prediction from raw observations. Its value is in standardised units."""
        return self.model.predict(
            self.encode(timestep.observation),
            timestep.action_mask,
            first=timestep.first,
            state=state,
            key=key,
            is_training=is_training,
        )

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        prediction = self.predict(timestep, state, split_key(key, 1)[0])
        if greedy:
            raw = prediction.distribution.mode()
            extras = {"value": self.return_moments.denormalize(prediction.value)}
            extras |= self.model.actions.parameters(prediction.distribution)
        else:
            # Values and log-probabilities are cheaper in one batch, when the rollout is complete.
            raw = prediction.distribution.sample(key)
            extras = {"raw_action": raw, "state": state, "next_state": prediction.state}
            if "log_prob" in self.extra_specs():
                extras["log_prob"] = prediction.distribution.log_prob(raw)
        return PolicyStep(self.model.actions.to_env(raw), extras, prediction.state)


class RolloutBatch(NamedTuple):
    """Sequences to learn from, as nests of `[L, N, ...]`.

    With a recurrent core each is one environment's rollout. Without, each is one step long.
    """

    timestep: TimeStep
    state: Nest
    action: Nest
    log_prob: TensorLike
    advantage: TensorLike
    value_target: TensorLike
    labels: dict[str, TensorLike]


class OnPolicyLearner(Learner):
    """Gathers a rollout, works out its advantages, and hands it to `improve`."""

    # Set by `learn`: gives its batch again, with the targets of the current weights.
    _remake_batch: Callable[[], RolloutBatch] | None = None

    def __init__(
        self,
        settings: OnPolicySettings,
        policy: ActorCriticPolicy,
        spec: EnvSpec,
        step: tf.Variable,
        num_envs: int,
    ) -> None:
        self.settings, self.policy, self.step = settings, policy, step
        self.cadence = Cadence(settings.rollout_length * num_envs)
        for name in settings.auxiliary:
            if spec.info.get(name) not in (
                tf.TensorSpec([], tf.int32),
                tf.TensorSpec([], tf.int64),
            ):
                raise UserError(f"--auxiliary: the environment's info_specs has no integer {name}")
        state = row_specs(policy.initial_state(1))
        specs = self._stored(spec.transition(policy.extra_specs()))
        self.rollout = Rollout(specs, settings.rollout_length, num_envs)
        self._scale_rewards = (
            RewardScaler(settings.gamma, num_envs) if settings.scale_rewards_by_return else None
        )
        # A training pass makes the variables that only training uses.
        advice = "lower --rollout_length, --num_envs or the network's widths"
        with freeze_collection(tf.GraphKeys.UPDATE_OPS), require_batch_memory(advice):
            timestep, state = placeholders((specs.timestep, state), self.cadence.every)
            policy.predict(timestep, state, make_key(0), is_training=True)

    @abc.abstractmethod
    def improve(self, batch: RolloutBatch, key: TensorLike) -> Metrics:
        """Learns from a whole rollout. Evaluating all the metrics must finish the work."""

    def advantages(self, values: tf.Tensor, **sequence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each action's `[T, B]` advantage and value target. Override it for other targets.

        `sequence` holds `rewards`, `discounts`, `bootstrap_value`, `truncated` and `final_values`,
        as the builders in `rltk.returns` take them.
        """
        lambda_ = self.settings.gae_lambda
        return returns.generalized_advantages(values=values, lambda_=lambda_, **sequence)

    def observe(self, transitions: Transition) -> tf.Operation:
        return self.rollout.add(self._stored(transitions))

    def truncate_episodes(self) -> tf.Operation:
        return self.rollout.flag_newest(lambda item: item.truncated)

    def update(self, key: TensorLike) -> Metrics:
        rollout = self.rollout.read()
        if self._scale_rewards:
            rollout = rollout._replace(reward=self._scale_rewards(rollout))
        metrics = self.learn(rollout, key)
        # Last, so that acting and learning saw the same statistics.
        with tf.control_dependencies(list(metrics.values())):
            counted = self.policy.encode.update(merge_time(rollout.timestep.observation))
            return after_running([counted], metrics)

    def learn(self, rollout: Transition, key: TensorLike) -> Metrics:
        """Learns from a `[T, B, ...]` rollout that the current weights played."""
        target_key, improve_key = split_key(key)
        # The weights have not changed since acting, so each step's stored state is still right.
        timestep, state = merge_time((rollout.timestep, rollout.extras["state"]))

        def make_batch() -> RolloutBatch:
            now = self.policy.predict(timestep, state, target_key)
            return self.make_batch(rollout, now, target_key)

        batch, self._remake_batch = make_batch(), make_batch
        targets = batch.log_prob, batch.advantage, batch.value_target, batch.labels
        with tf.control_dependencies(leaves(targets)):
            return self.improve(batch, improve_key)

    def predict(self, batch: RolloutBatch, key: TensorLike, is_training: bool = True) -> Prediction:
        """The current prediction for all `L * N` steps of `batch`."""
        timestep = merge_time(batch.timestep)._replace(first=batch.timestep.first)
        state = map_leaves(lambda states: states[0], batch.state)
        return self.policy.predict(timestep, state, key, is_training)

    def run_epochs(
        self,
        step: Callable[[RolloutBatch, TensorLike, tf.Tensor], Metrics],
        batch: RolloutBatch,
        key: TensorLike,
        epochs: int,
        minibatches: int,
        *,
        retarget: Callable[[], RolloutBatch] | None = None,
    ) -> Metrics:
        """The mean metrics of `step(minibatch, key, index)` on shuffled minibatches.

        A step ends the loop early by giving a `stopped_early` of 1, and is then not counted.
        Each epoch after the first takes its advantages and value targets from `retarget()`.
        """
        count = batch.advantage.shape.as_list()[1]
        rows = "environments" if self.settings.core != "none" else "steps"
        require_equal_minibatches(minibatches, count, rows)
        self.steps_per_update = epochs * minibatches
        targets = "advantage", "value_target"
        return run_epochs(
            step, batch, key, epochs, minibatches, axis=1, remake=retarget, remade=targets
        )

    def _stored(self, transition: Transition) -> Transition:
        return transition._replace(
            action=None,
            next_timestep=transition.next_timestep._replace(action_mask=None),
            info={name: transition.info[name] for name in self.settings.auxiliary},
        )

    def _next_values(self, rollout: Transition, key: TensorLike) -> tf.Tensor:
        def values(steps: tuple[TimeStep, Nest]) -> tf.Tensor:
            return self.policy.return_moments.denormalize(self.policy.predict(*steps, key).value)

        reached = rollout.next_timestep, rollout.extras["next_state"]
        return bootstrap_values(values, reached, rollout.truncated)

    def make_batch(
        self, rollout: Transition, now: Prediction, key: TensorLike, **options: tf.Tensor
    ) -> RolloutBatch:
        """`rollout` with its targets. `now` predicts its steps; `options` go to `advantages`."""
        settings, moments, shape = self.settings, self.policy.return_moments, rollout.reward.shape
        next_values = self._next_values(rollout, key)
        advantage, target = self.advantages(
            tf.reshape(moments.denormalize(now.value), shape),
            rewards=returns.clip_rewards(rollout.reward)
            if settings.clip_rewards
            else rollout.reward,
            discounts=tf.where_v2(rollout.terminated, 0.0, settings.gamma),
            bootstrap_value=next_values[-1],
            truncated=rollout.truncated,
            final_values=next_values,
            **options,
        )
        updates = [moments.update(merge_time(target))] if settings.normalize_returns else []
        with tf.control_dependencies(updates):
            target = moments.normalize(target)
        log_prob = now.distribution.log_prob(merge_time(rollout.extras["raw_action"]))
        # A lone advantage would always be standardised to 0.
        is_normalized = settings.normalize_advantages and shape.num_elements() > 1
        batch = RolloutBatch(
            timestep=rollout.timestep,
            state=rollout.extras["state"],
            action=rollout.extras["raw_action"],
            log_prob=tf.stop_gradient(tf.reshape(log_prob, shape)),
            advantage=returns.normalize(advantage) if is_normalized else advantage,
            value_target=tf.stop_gradient(target),
            labels=rollout.info,
        )
        if settings.core == "none":
            batch = map_leaves(lambda column: column[None], merge_time(batch))
        return batch


class OnPolicyAgent(StandardAgent[SettingsType]):
    """An agent with an `ActorCriticPolicy`, whose `learner_class` is an `OnPolicyLearner`."""

    learns_from_actors = False
    policy_class = ActorCriticPolicy
