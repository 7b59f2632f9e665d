"""Times Stable-Baselines3 on one job. Runs in the peer's environment; see `benchmarks.runners`."""

import json
import sys
import time
from typing import Any

import ale_py
import gymnasium
import torch
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack

gymnasium.register_envs(ale_py)


def build_dqn(flags: dict[str, Any]) -> DQN:
    (_, first_epsilon), (decay_steps, last_epsilon) = flags["epsilon"]
    # train_freq counts steps of all environments together.
    train_freq, rest = divmod(flags["train_every"], flags["num_envs"])
    if rest or flags["double"]:
        sys.exit("Stable-Baselines3 has no Double DQN, and needs num_envs to divide train_every")
    if flags["env"].startswith("ALE/"):
        raw = {"frameskip": 1, "repeat_action_probability": 0.0}
        games = make_atari_env(flags["env"], flags["num_envs"], env_kwargs=raw)
        policy, env = "CnnPolicy", VecFrameStack(games, flags["history"])
        (width,) = flags["hidden"]
        network = {"features_extractor_kwargs": {"features_dim": width}}
    else:
        policy, env = "MlpPolicy", make_vec_env(flags["env"], flags["num_envs"])
        network = {"net_arch": flags["hidden"], "activation_fn": torch.nn.ReLU}
    return DQN(
        policy,
        env,
        policy_kwargs=network,
        learning_rate=flags["learning_rate"],
        gamma=flags["gamma"],
        max_grad_norm=flags["max_grad_norm"],
        batch_size=flags["batch_size"],
        buffer_size=flags["replay_size"],
        learning_starts=flags["warmup"],
        train_freq=train_freq,
        gradient_steps=flags["updates_per_train"],
        target_update_interval=flags["target_every"],
        exploration_initial_eps=first_epsilon,
        exploration_final_eps=last_epsilon,
        exploration_fraction=decay_steps / flags["steps"],
        seed=flags["seed"],
        device="cpu",
    )


def build_ppo(flags: dict[str, Any]) -> PPO:
    return PPO(
        "MlpPolicy",
        make_vec_env(flags["env"], flags["num_envs"]),
        policy_kwargs={"net_arch": flags["hidden"], "activation_fn": torch.nn.Tanh},
        n_steps=flags["rollout_length"],
        batch_size=flags["rollout_length"] * flags["num_envs"] // flags["minibatches"],
        n_epochs=flags["epochs"],
        gamma=flags["gamma"],
        gae_lambda=flags["gae_lambda"],
        clip_range=flags["clip"],
        learning_rate=flags["learning_rate"],
        max_grad_norm=flags["max_grad_norm"],
        ent_coef=flags["entropy_weight"],
        vf_coef=flags["value_weight"],
        seed=flags["seed"],
        device="cpu",
    )


def build_sac(flags: dict[str, Any]) -> SAC:
    return SAC(
        "MlpPolicy",
        make_vec_env(flags["env"], flags["num_envs"]),
        policy_kwargs={"net_arch": flags["hidden"]},
        batch_size=flags["batch_size"],
        buffer_size=flags["replay_size"],
        learning_starts=flags["warmup"],
        train_freq=flags["train_every"],
        gradient_steps=flags["updates_per_train"],
        gamma=flags["gamma"],
        learning_rate=flags["learning_rate"],
        tau=flags["target_tau"],
        seed=flags["seed"],
        device="cpu",
    )


BUILDERS = {"dqn": build_dqn, "ppo": build_ppo, "sac": build_sac}


def main() -> None:
    job = json.loads(sys.argv[1])
    torch.set_num_threads(job["threads"])
    model = BUILDERS[job["method"]](job["flags"])
    start = time.perf_counter()
    model.learn(job["flags"]["steps"])
    train_seconds = time.perf_counter() - start
    result = {
        "steps": model.num_timesteps,
        # It counts PPO's epochs, and rltk its rollouts.
        "updates": model._n_updates // job["flags"].get("epochs", 1),
        "train_seconds": train_seconds,
        "compile_seconds": 0.0,
    }
    if episodes := job["flags"].get("eval_episodes"):
        envs = make_vec_env(job["flags"]["env"], episodes)
        result["eval_return_mean"] = float(evaluate_policy(model, envs, episodes)[0])
    print(json.dumps(result))


if __name__ == "__main__":
    main()
