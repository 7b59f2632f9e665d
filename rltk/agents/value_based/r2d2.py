"""R2D2: recurrent Q-learning from replayed sequences."""

import tensorflow.compat.v1 as tf

from rltk import losses, networks, returns, sampling
from rltk.agents.base import Metrics, Policy, PolicyStep
from rltk.agents.batch_memory import require_batch_memory
from rltk.agents.observations import ObservationEncoder
from rltk.agents.off_policy.categorical import DiscreteActions
from rltk.agents.replay_learner import ReplayAgent, ReplayLearner, TDLoss
from rltk.agents.updates import adam, prefixed
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.agents.value_based.dqn_model import masked_discount
from rltk.envs import EnvSpec, placeholders, row_specs
from rltk.graph import (
    TimeStep,
    after_running,
    freeze_collection,
    make_key,
    map_leaves,
    periodic_target_update,
    schedule,
    split_key,
    state_variable,
)
from rltk.graph.types import Nest, TensorLike
from rltk.replay import SequenceBatch, SequenceSource, merge_time
from rltk.settings import R2D2Settings


class R2D2Policy(Policy):
    """Epsilon-greedy choice from a `RecurrentQNetwork`, kept as `network`.

    Its state is the `core`'s, the `last_action`, and the episode's place in the range of epsilons.
    """

    exported_extras = ("q_values",)

    def __init__(
        self, settings: R2D2Settings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        self.settings, self._step, self.actions = settings, step, DiscreteActions(spec)
        self.encode = ObservationEncoder(spec.observation_space, settings)
        self._module = networks.RecurrentQNetwork(
            bind_network(network, settings.features),
            settings.features,
            self.actions.size,
            settings.core,
            timescale=settings.trace_length,
        )
        self.network = networks.Network(self._module, "r2d2")
        state = placeholders(row_specs(self.initial_state(1)), None)
        self.extra_specs = row_specs(
            self.act(placeholders(spec.timestep(), None), state, make_key(0)).extras
        )

    def initial_state(self, batch_size: int) -> Nest:
        return {
            "core": self._module.core.initial_state(batch_size),
            "last_action": tf.zeros([batch_size], tf.int32),
            "exploration": tf.zeros([batch_size]),
        }

    def act(
        self, timestep: TimeStep, state: Nest, key: TensorLike, greedy: bool = False
    ) -> PolicyStep:
        network_key, epsilon_key = split_key(key)
        extras = {"core": state["core"], "last_action": state["last_action"]}
        last_action = self.actions.to_raw(state["last_action"])
        inputs = self.encode(timestep.observation), last_action, timestep.first
        q, core = self.network(*inputs, state["core"], key=network_key)
        place, mask = state["exploration"], timestep.action_mask
        if greedy:
            index, extras = sampling.greedy(q, mask=mask), {"q_values": returns.unscale_values(q)}
        else:
            drawn = tf.random.stateless_uniform(tf.shape(place), epsilon_key)
            place = tf.where_v2(timestep.first, drawn, place)
            most = schedule(self._step, self.settings.epsilon)
            epsilon = most * tf.minimum(self.settings.least_epsilon / most, 1.0) ** place
            index = sampling.epsilon_greedy(q, epsilon, mask=mask, seed=key)
        action = self.actions.to_env(index)
        return PolicyStep(
            action, extras, {"core": core, "last_action": action, "exploration": place}
        )


class R2D2Learner(ReplayLearner):
    """Burns in from the stored state, and trains on `loss` over the rest of each sequence."""

    settings: R2D2Settings
    policy: R2D2Policy
    source: SequenceSource

    def __init__(
        self, settings: R2D2Settings, policy: R2D2Policy, source: SequenceSource, step: tf.Variable
    ) -> None:
        super().__init__(settings, policy, source, step)
        self.steps_per_update = settings.trace_length
        # A training pass makes the variables that only training uses.
        advice = "lower --batch_size, --burn_in, --trace_length or the network's widths"
        with freeze_collection(tf.GraphKeys.UPDATE_OPS), require_batch_memory(advice):
            batch = source.sample(make_key(0))
            policy.network.train(
                *self._burn_in(policy.network, batch, make_key(0)), key=make_key(0)
            )
        self.target = networks.TargetNetwork(policy.network, "r2d2_target")
        self._target_variables = self.target.variables
        self._target_age = state_variable("target_age")
        self._optimizer = adam(policy.network.trainable_variables, settings, step)

    def loss(self, trace: SequenceBatch, q: tf.Tensor, target_q: tf.Tensor) -> TDLoss:
        """The `[T, B]` loss of the steps after the burn-in. Override it for another target.

        `q` and `target_q` are both networks' rescaled `[T + 1, B, A]` values of its observations.
        """
        mask = map_leaves(lambda masks: masks[1:], trace.timestep.action_mask)
        loss, extra = losses.rescaled_n_step_q_learning(
            q[:-1],
            self.policy.actions.to_raw(trace.action),
            trace.reward,
            masked_discount(tf.where_v2(trace.terminated, 0.0, self.settings.gamma), mask),
            target_q[1:],
            sampling.mask_values(q[1:], mask),
            self.settings.n_step,
            truncated=trace.truncated,
        )
        return TDLoss(loss, extra.td_error)

    def learn(self, batch: SequenceBatch, key: TensorLike) -> Metrics:  # type: ignore[override]
        settings, online, keys = self.settings, self.policy.network, split_key(key, 4)
        refreshed = periodic_target_update(
            self._target_variables,
            online.variables,
            settings.target_period,
            counter=self._target_age,
        )
        seen = self.source.drawn_observations(batch)
        with tf.control_dependencies([refreshed, self.policy.encode.update(seen)]):
            target_q, _ = self.target(*self._burn_in(self.target, batch, keys[0]), key=keys[1])
            output = online.train(*self._burn_in(online, batch, keys[2]), key=keys[3])
        trace, q = batch.after(settings.burn_in), output.value[0]
        td = self.loss(trace, q, target_q)
        sums = tf.reduce_sum(tf.where_v2(trace.valid, td.loss, 0.0), 0)
        loss = sum(output.losses, tf.reduce_mean(batch.weights * sums))
        metrics = {
            "loss": loss,
            "max_q": tf.reduce_mean(returns.unscale_values(tf.reduce_max(q[-1], 1))),
        }
        metrics |= dict(td.metrics) | prefixed("network", output.metrics)
        before = [*output.updates, self.source.update_priorities(batch, td.td_error)]
        grad_norm = self._optimizer.minimize(loss, after=[*before, *metrics.values()])
        return after_running([grad_norm], metrics | {"grad_norm": grad_norm})

    def _burn_in(
        self,
        network: networks.Network | networks.TargetNetwork,
        batch: SequenceBatch,
        key: TensorLike,
    ) -> tuple[Nest, ...]:
        """The network's inputs for the trace. No gradient reaches the steps before it."""
        actions = tf.concat([batch.extras["last_action"][None], batch.action], 0)
        last_action = self.policy.actions.to_raw(actions)
        inputs = batch.timestep.observation, last_action, batch.timestep.first

        def cut(steps: slice) -> tuple[Nest, ...]:
            observation, action, first = map_leaves(lambda x: x[steps], inputs)
            return self.policy.encode(merge_time(observation)), merge_time(action), first

        state, count = batch.extras["core"], self.settings.burn_in
        if count:
            state = map_leaves(tf.stop_gradient, network(*cut(slice(count)), state, key=key)[1])
        return *cut(slice(count, None)), state


class R2D2Agent(ReplayAgent[R2D2Settings]):
    """Recurrent replay distributed DQN (Kapturowski et al., 2019), for Discrete actions."""

    settings_class = R2D2Settings
    policy_class = R2D2Policy
    learner_class = R2D2Learner

    def make_source(
        self, spec: EnvSpec, step: tf.Variable, num_envs: int, extras: Nest = None
    ) -> SequenceSource:
        """Builds sequence replay, which also keeps the policy's `extras`, given as specs."""
        return SequenceSource(self.settings, spec.transition(extras), num_envs, step, self.actors)

    def make_learner(
        self, policy: R2D2Policy, spec: EnvSpec, step: tf.Variable, num_envs: int
    ) -> ReplayLearner:
        source = self.make_source(spec, step, num_envs, policy.extra_specs)
        return self.learner_on(source, policy, step)
