"""DPIQN and DRPIQN, and their baselines: DQN agents for games with other players."""

import tensorflow.compat.v1 as tf

from rltk.agents.replay_learner import ReplayAgent, TDLoss
from rltk.agents.user_networks import NetworkFactory, bind_network
from rltk.agents.value_based.dpiqn_model import DPIQNModel
from rltk.agents.value_based.dqn import DQNLearner
from rltk.agents.value_based.dqn_model import DQNModel, DQNOutputs
from rltk.agents.value_based.dqn_policy import DQNPolicy
from rltk.agents.value_based.value_heads import ValueHead
from rltk.envs.spaces import EnvSpec, mask_size
from rltk.errors import UserError
from rltk.graph.types import Nest, TensorLike
from rltk.networks import PolicyFeatureNetwork, PolicyFeatureOutput
from rltk.replay import FrameSource, ReplayBatch, ReplaySource
from rltk.settings import DPIQNSettings

# The `info` entries that hold other players' actions, in the order of the network's heads.
_ROLES = {"teammate": "teammate_actions", "opponent": "opponent_actions"}


class _Policy(DQNPolicy):
    _settings: DPIQNSettings

    def __init__(
        self, settings: DPIQNSettings, network: NetworkFactory, spec: EnvSpec, step: tf.Variable
    ) -> None:
        self.roles = _roles(spec) if settings.infers_policies else []
        if self.roles:
            self.exported_extras = ("q_values", "other_logits")
        super().__init__(settings, network, spec, step)

    def encode_frames(self, frames: Nest) -> Nest:
        return self._encode_each(frames)

    def _make_model(self, network: NetworkFactory, size: int, head: ValueHead) -> DQNModel:
        settings = self._settings
        width = settings.branch_width * (2 if self.roles else 1)
        module = PolicyFeatureNetwork(
            bind_network(network, width, noisy=settings.noisy),
            size,
            len(self.roles),
            settings.other_actions or mask_size(self._spec.action_space),
            core=settings.core if settings.is_recurrent else "none",
            steps=settings.trained_steps,
            noisy=settings.noisy,
            layer_norm=settings.branch_norm,
        )
        if not self.roles:
            return DQNModel(module, settings.double, dueling=settings.dueling, head=head)
        predicted = [settings.predict in ("all", f"{role}s") for role in self.roles]
        if not any(predicted):
            raise UserError(f"--predict={settings.predict}, but the environment declares none")
        return DPIQNModel(
            module,
            settings.double,
            steps=settings.trained_steps,
            player_weights=[settings.policy_weight * wanted for wanted in predicted],
            adaptive=settings.adaptive,
            max_q_weight=settings.max_q_weight,
            dueling=settings.dueling,
            head=head,
        )

    def _predict(self, inputs: Nest, key: TensorLike) -> dict[str, tf.Tensor]:
        if isinstance(self.model, DPIQNModel):
            output: PolicyFeatureOutput = self.model.predict(inputs, key=key)
            return {"q_values": output.values, "other_logits": output.logits}
        steps = self._settings.trained_steps
        return {"q_values": self.model.q_values(inputs, key=key)[steps - 1 :: steps]}


class _Learner(DQNLearner):
    policy: _Policy

    def loss(self, batch: ReplayBatch, outputs: DQNOutputs, key: TensorLike) -> TDLoss:
        td, model, roles = super().loss(batch, outputs, key), self.policy.model, self.policy.roles
        if not isinstance(model, DPIQNModel):
            return td
        parts = [
            tf.cast(tf.reshape(batch.info[entry], [-1, roles.count(role)]), tf.int32)
            for role, entry in _ROLES.items()
            if role in roles
        ]
        others, logits = tf.concat(parts, 1), outputs.network.value[1]
        loss, extra = model.add_policy_loss(td.loss, logits, others, batch.valid)
        right = tf.cast(tf.equal(tf.argmax(logits, 2, output_type=tf.int32), others), tf.float32)
        mean = batch._replace(weights=1.0).mean
        metrics = {
            "q_cost": mean(extra.q_loss),
            "pi_cost": mean(extra.policy_loss),
            "q_weight": extra.q_weight,
        }
        for index, role in enumerate(roles):
            metrics[f"accuracy_{role}_{roles[:index].count(role)}"] = mean(right[:, index])
        return TDLoss(loss, td.td_error, metrics)


class DPIQNAgent(ReplayAgent[DPIQNSettings]):
    """DPIQN, DRPIQN, DRQN or DQN, as `settings.method` says.

    The environment declares integer `info` entries `teammate_actions` and `opponent_actions`, or
    one of them, with an action from 0 for each such player. `network` is the shared torso.
    """

    settings_class = DPIQNSettings
    policy_class = _Policy
    learner_class = _Learner

    def make_source(self, spec: EnvSpec, step: tf.Variable, num_envs: int) -> ReplaySource:
        """Always a `FrameSource`, which keeps the other players' actions."""
        if self.settings.hindsight != "none":
            return super().make_source(spec, step, num_envs)
        return FrameSource(self.settings, spec.transition(), num_envs, step, self.actors)


def _roles(spec: EnvSpec) -> list[str]:
    """The role of each other player."""
    roles = []
    for role, entry in _ROLES.items():
        if item := spec.info.get(entry):
            if not item.dtype.is_integer or item.shape.rank not in (0, 1):
                raise UserError(
                    f"info_specs must declare {entry} as integers [players], not {item}"
                )
            roles += [role] * item.shape.num_elements()
    if not roles:
        raise UserError(
            "this method predicts other players' actions, but the environment's info_specs declare "
            "neither teammate_actions nor opponent_actions"
        )
    return roles
