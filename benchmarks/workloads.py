"""What `benchmarks.speed` compares. A new method is a workload here and a builder in `peers/`."""

import dataclasses
from collections.abc import Callable
from typing import Any

from benchmarks.runners import Peer

_TORCH_AND_MUJOCO = ("torch==2.13.0", "mujoco", "imageio")
SB3 = Peer(
    "sb3",
    "Stable-Baselines3",
    ("stable-baselines3", *_TORCH_AND_MUJOCO, "ale-py", "opencv-python-headless"),
)
SBX = Peer("sbx", "SBX", ("sbx-rl", *_TORCH_AND_MUJOCO))
REJAX = Peer("rejax", "rejax", ("rejax==0.1.3", "gymnax==0.0.9"))


@dataclasses.dataclass(frozen=True)
class Workload:
    """One job that some peers and rltk's drivers all do.

    Step counts differ so that every run lasts some seconds. A short run spends more of its steps
    in the cheap warm-up, which favours the slower side.

    Attributes:
        name: What `--only` calls it.
        method: The module of `experiments` that runs it.
        label: Its name in the table.
        flags: The work, in rltk's flags. The peer's script translates them.
        updates: The number of updates that `flags`, with `steps`, call for.
        peer_steps: The other libraries, each with the length of its runs.
        driver_steps: rltk's drivers, each with the length of its runs.
        caveat: Where the peer cannot do the same.
    """

    name: str
    method: str
    label: str
    flags: dict[str, Any]
    updates: Callable[[dict[str, Any]], int]
    peer_steps: dict[Peer, int]
    driver_steps: dict[str, int]
    caveat: str = ""


def _replay_updates(flags: dict[str, Any]) -> int:
    rounds = max(flags["steps"] - flags["warmup"], 0) // flags["train_every"]
    return rounds * flags["updates_per_train"]


def _rollouts(flags: dict[str, Any]) -> int:
    return flags["steps"] // (flags["num_envs"] * flags["rollout_length"])


DQN: dict[str, Any] = {
    "env": "CartPole-v1",
    "hidden": (64, 64),
    "hidden_norm": "none",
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

ATARI = DQN | {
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

_PPO_CHEETAH = PPO | {"env": "HalfCheetah-v5", "num_envs": 1, "rollout_length": 2_048}
_PPO_CHEETAH |= {"epochs": 10, "minibatches": 32, "entropy_weight": 0.0}
# This and the small SAC are the works of RLtools (Eschmann, Albani and Loianno, 2024).
_PPO_PENDULUM = PPO | {"env": "Pendulum-v1", "num_envs": 4, "rollout_length": 1_024}
_PPO_PENDULUM |= {"epochs": 2, "minibatches": 16, "entropy_weight": 0.0}

# The CartPole settings of Gallici et al. (2025), with the one network that rejax has.
_PQN = {
    "env": "CartPole-v1",
    "hidden": (64, 64),
    "hidden_norm": "layer",
    "optimizer": "adam",
    "num_envs": 32,
    "rollout_length": 64,
    "epochs": 4,
    "minibatches": 16,
    "gamma": 0.99,
    "q_lambda": 0.95,
    "epsilon": ((0, 1.0), (100_000, 0.2)),
    "learning_rate": 1e-4,
    "max_grad_norm": 10.0,
    "reward_scale": 1.0,
}

SAC = {
    "env": "HalfCheetah-v5",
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
        name="dqn",
        method="dqn",
        label="DQN CartPole",
        flags=DQN | {"num_envs": 1, "replay_size": 100_000},
        updates=_replay_updates,
        peer_steps={SB3: 15_000},
        driver_steps={"compiled": 400_000, "host": 40_000},
    ),
    Workload(
        name="dqn10",
        method="dqn",
        label="DQN CartPole, 10 environments",
        flags=DQN | {"num_envs": 10, "replay_size": 10_000},
        updates=_replay_updates,
        peer_steps={REJAX: 150_000},
        driver_steps={"compiled": 400_000},
        caveat="rejax's DQN has a squared loss, not Huber, and clips gradients by element.",
    ),
    Workload(
        name="atari",
        method="dqn",
        label="DQN Pong",
        flags=ATARI,
        updates=_replay_updates,
        peer_steps={SB3: 600},
        driver_steps={"host": 800},
    ),
    Workload(
        name="ppo",
        method="ppo",
        label="PPO CartPole",
        flags=PPO,
        updates=_rollouts,
        peer_steps={REJAX: 600 * 1_024},
        driver_steps={"compiled": 800 * 1_024},
        caveat="rejax's PPO also clips the value loss, and clips gradients by element.",
    ),
    Workload(
        name="ppo_cheetah",
        method="ppo",
        label="PPO HalfCheetah",
        flags=_PPO_CHEETAH,
        updates=_rollouts,
        peer_steps={SB3: 3 * 2_048},
        driver_steps={"host": 15 * 2_048},
    ),
    Workload(
        name="ppo_pendulum",
        method="ppo",
        label="PPO Pendulum",
        flags=_PPO_PENDULUM,
        updates=_rollouts,
        peer_steps={SB3: 6 * 4_096},
        driver_steps={"compiled": 200 * 4_096},
    ),
    Workload(
        name="pqn",
        method="pqn",
        label="PQN CartPole",
        flags=_PQN,
        updates=_rollouts,
        peer_steps={REJAX: 500 * 2_048},
        driver_steps={"compiled": 500 * 2_048},
        caveat="rejax's PQN clips gradients by element.",
    ),
    Workload(
        name="sac",
        method="sac",
        label="SAC Pendulum",
        flags=SAC | {"env": "Pendulum-v1", "hidden": (64, 64), "batch_size": 100},
        updates=_replay_updates,
        peer_steps={SBX: 2_000, SB3: 600},
        driver_steps={"compiled": 12_000, "host": 5_000},
    ),
    Workload(
        name="sac_cheetah",
        method="sac",
        label="SAC HalfCheetah",
        flags=SAC,
        updates=_replay_updates,
        peer_steps={SBX: 600},
        driver_steps={"host": 800},
    ),
)
