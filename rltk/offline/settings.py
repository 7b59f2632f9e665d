"""Settings of offline learning."""

import dataclasses
from typing import Any

from rltk.settings import (
    BCSettings,
    CQLSettings,
    IQLSettings,
    LearningSettings,
    ReplaySettings,
    Settings,
    TD3BCSettings,
    setting,
)

METHODS: dict[str, type[ReplaySettings]] = {
    "bc": BCSettings,
    "td3bc": TD3BCSettings,
    "iql": IQLSettings,
    "cql": CQLSettings,
}


class DataSettings(Settings):
    """The data."""

    data: str = setting(
        "",
        "An .npz file of transitions; a Minari dataset's folder or local id; or a run folder or "
        "checkpoint, for its replay.",
        may_change=True,
    )
    held_out: float = setting(
        0.05, "Share of the rows that only measure the losses.", minimum=0, maximum=0.5
    )


def _as_in(methods: str, name: str, **changes: Any) -> Any:
    """The field `name` of the first of `methods`, such as "td3bc|iql", which alone use it."""
    group = METHODS[methods.partition("|")[0]]
    [field] = (x for x in dataclasses.fields(group) if x.name == name)
    return setting(**{**field.metadata, "needs": f"method={methods}", **changes})


class MethodSettings(
    LearningSettings, learning_rate=3e-4, max_grad_norm=0.0, normalize_observations=True
):
    """The method."""

    method: str = setting(
        "bc",
        "bc: behaviour cloning, for Discrete or Box actions. td3bc and iql: for Box actions. cql: "
        "for Discrete ones.",
        choices=tuple(METHODS),
    )
    batch_size: int = _as_in("bc", "batch_size", needs="")
    target_tau: float = _as_in("td3bc|iql|cql", "target_tau")
    critic_rate_factor: float = _as_in("td3bc|iql", "critic_rate_factor")
    q_weight: float = _as_in("td3bc", "q_weight")
    policy_delay: int = _as_in("td3bc", "policy_delay")
    target_noise: float = _as_in("td3bc", "target_noise")
    target_noise_limit: float = _as_in("td3bc", "target_noise_limit")
    expectile: float = _as_in("iql", "expectile")
    inverse_temperature: float = _as_in("iql", "inverse_temperature")
    max_weight: float = _as_in("iql", "max_weight")
    conservative_weight: float = _as_in("cql", "conservative_weight")
    target_every: int = _as_in("cql", "target_every", default=1)
    huber_delta: float = _as_in("cql", "huber_delta")
    dueling: bool = _as_in("cql", "dueling")

    def for_agent(self) -> Any:
        """The settings of the agent that `method` names."""
        group = METHODS[self.method]
        names = {field.name for field in dataclasses.fields(group)}
        own = {name: value for name, value in vars(self).items() if name in names}
        return group(**own, replay_size=self.batch_size)
