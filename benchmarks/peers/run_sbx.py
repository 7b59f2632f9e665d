"""Times SBX on one job. Runs in the peer's environment; see `benchmarks.runners`."""

import json
import sys
import time
from typing import Any

from jax_threads import limit_threads

_FIRST_UPDATES = 5


def build_sac(flags: dict[str, Any]) -> Any:
    import sbx
    from stable_baselines3.common.env_util import make_vec_env

    return sbx.SAC(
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
    )


BUILDERS = {"sac": build_sac}


def main() -> None:
    job = json.loads(sys.argv[1])
    limit_threads(job["threads"])
    flags, build = job["flags"], BUILDERS[job["method"]]
    model, start = build(flags), time.perf_counter()
    # JAX compiles during the first updates.
    model.learn(flags["warmup"] + _FIRST_UPDATES)
    ready = time.perf_counter()
    model.learn(flags["steps"] - model.num_timesteps, reset_num_timesteps=False)
    train_seconds = time.perf_counter() - ready
    result = {
        # Its warm-up is counted as if it took no time.
        "steps": model.num_timesteps,
        "updates": model._n_updates,
        "train_seconds": train_seconds,
        "compile_seconds": ready - start,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
