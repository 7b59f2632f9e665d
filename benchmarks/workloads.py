"""What `benchmarks.speed` compares. A new method is a workload here and a builder in `peers/`."""

import dataclasses
from collections.abc import Callable
from typing import Any

from benchmarks.runners import Peer

SB3 = Peer(
    "sb3",
    "Stable-Baselines3",
    ("stable-baselines3", "torch==2.13.0", "ale-py", "opencv-python-headless"),
)
REJAX = Peer("rejax", "rejax", ("rejax==0.1.3", "gymnax==0.0.9"))


@dataclasses.dataclass(frozen=True)
class Workload:
    """One job that a peer and rltk's drivers all do.

    Step counts differ so that every run lasts some seconds. A short run spends more of its steps
    in the cheap warm-up, which favours the slower side.

    Attributes:
        method: The module of `experiments` that runs it.
        label: Its name in the table.
        flags: The work, in rltk's flags. The peer's script translates them.
        updates: The number of updates that `flags`, with `steps`, call for.
        peer: The other library.
        peer_steps: The length of the peer's runs.
        driver_steps: rltk's drivers, each with the length of its runs.
        caveat: Where the peer cannot do the same.
        group: What `--only` calls it, if not its method.
    """

    method: str
    label: str
    flags: dict[str, Any]
    updates: Callable[[dict[str, Any]], int]
    peer: Peer
    peer_steps: int
    driver_steps: dict[str, int]
    caveat: str = ""
    group: str = ""


def _replay_updates(flags: dict[str, Any]) -> int:
    rounds = max(flags["steps"] - flags["warmup"], 0) // flags["train_every"]
    return rounds * flags["updates_per_train"]


def _rollouts(flags: dict[str, Any]) -> int:
    return flags["steps"] // (flags["num_envs"] * flags["rollout_length"])


DQN: dict[str, Any] = {
    "env": "CartPole-v1",
    "hidden": (64, 64),
    "double": False,
    "huber_delta": 1.0,
    "gamma": 0.99,
    "learning_rate": 1e-3,
    "max_grad_norm": 10.0,
    "epsilon": ((0, 1.0), (10_000, 0.05)),
    "batch_size": 128,
    "warmup": 1_000,
    "train_every": 10,
    "updates_per_train": 1,
    "target_every": 500,
}

_ATARI = DQN | {
    "env": "ALE/Pong-v5",
    "num_envs": 1,
    "hidden": (512,),
    "history": 4,
    "clip_rewards": True,
    "learning_rate": 1e-4,
    "batch_size": 32,
    "replay_size": 10_000,
    "warmup": 40,
    "train_every": 4,
    "target_every": 1_000,
    "onednn": True,
    "threads": 0,
    "eval_max_steps": 10,
}

PPO = {
    "env": "CartPole-v1",
    "hidden": (64, 64),
    "activation": "tanh",
    "num_envs": 8,
    "rollout_length": 128,
    "epochs": 4,
    "minibatches": 4,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip": 0.2,
    "learning_rate": 3e-4,
    "max_grad_norm": 0.5,
    "entropy_weight": 0.01,
    "value_weight": 0.5,
    "normalize_returns": False,
}

_SAC = {
    "env": "Pendulum-v1",
    "hidden": (256, 256),
    "num_envs": 1,
    "batch_size": 256,
    "replay_size": 100_000,
    "warmup": 10,
    "train_every": 1,
    "updates_per_train": 1,
    "gamma": 0.99,
    "learning_rate": 3e-4,
    "target_tau": 0.005,
}

WORKLOADS = (
    Workload(
        method="dqn",
        label="DQN, 1 environment, replay 1e5",
        flags=DQN | {"num_envs": 1, "replay_size": 100_000},
        updates=_replay_updates,
        peer=SB3,
        peer_steps=20_000,
        driver_steps={"compiled": 200_000, "host": 20_000},
    ),
    Workload(
        method="dqn",
        label="DQN, 10 environments, replay 1e4",
        flags=DQN | {"num_envs": 10, "replay_size": 10_000},
        updates=_replay_updates,
        peer=REJAX,
        peer_steps=150_000,
        driver_steps={"compiled": 300_000},
        caveat="rejax's DQN has a squared loss, not Huber, and clips gradients by element.",
    ),
    Workload(
        method="dqn",
        label="DQN, Atari Pong, batch 32",
        flags=_ATARI,
        updates=_replay_updates,
        peer=SB3,
        peer_steps=1_000,
        driver_steps={"host": 1_600},
        group="atari",
    ),
    Workload(
        method="ppo",
        label="PPO, 8 environments",
        flags=PPO,
        updates=_rollouts,
        peer=SB3,
        peer_steps=30 * 1024,
        driver_steps={"compiled": 500 * 1024, "host": 80 * 1024},
    ),
    Workload(
        method="ppo",
        label="PPO, 8 environments",
        flags=PPO,
        updates=_rollouts,
        peer=REJAX,
        peer_steps=250 * 1024,
        driver_steps={"compiled": 500 * 1024},
        caveat="rejax's PPO also clips the value loss, and clips gradients by element.",
    ),
    Workload(
        method="sac",
        label="SAC, 256x256, batch 256",
        flags=_SAC,
        updates=_replay_updates,
        peer=SB3,
        peer_steps=400,
        driver_steps={"compiled": 600, "host": 600},
    ),
)
