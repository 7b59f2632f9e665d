"""Times rejax on one job. Runs in the peer's environment; see `benchmarks.runners`."""

import json
import sys
import time
from typing import Any

from jax_threads import limit_threads


def build_dqn(flags: dict[str, Any]) -> tuple[Any, str]:
    """The algorithm, and the field of its state that holds the trained network."""
    import rejax

    (_, first_epsilon), (decay_steps, last_epsilon) = flags["epsilon"]
    # rejax runs num_epochs updates after every step of all its environments.
    rounds, rest = divmod(flags["num_envs"], flags["train_every"])
    if rest or flags["hidden"] != [64, 64]:
        sys.exit("rejax's DQN is always 64x64, and needs train_every to divide num_envs")
    algorithm = rejax.DQN.create(
        env=flags["env"],
        agent_kwargs={"activation": "relu"},
        ddqn=flags["double"],
        num_envs=flags["num_envs"],
        num_epochs=rounds * flags["updates_per_train"],
        learning_rate=flags["learning_rate"],
        gamma=flags["gamma"],
        max_grad_norm=flags["max_grad_norm"],
        batch_size=flags["batch_size"],
        buffer_size=flags["replay_size"],
        fill_buffer=flags["warmup"],
        target_update_freq=flags["target_every"],
        polyak=0.0,
        eps_start=first_epsilon,
        eps_end=last_epsilon,
        exploration_fraction=decay_steps / flags["steps"],
        total_timesteps=flags["steps"],
    )
    return algorithm, "q_ts"


def build_ppo(flags: dict[str, Any]) -> tuple[Any, str]:
    import rejax

    algorithm = rejax.PPO.create(
        env=flags["env"],
        agent_kwargs={"activation": flags["activation"], "hidden_layer_sizes": flags["hidden"]},
        num_envs=flags["num_envs"],
        num_steps=flags["rollout_length"],
        num_epochs=flags["epochs"],
        num_minibatches=flags["minibatches"],
        gamma=flags["gamma"],
        gae_lambda=flags["gae_lambda"],
        clip_eps=flags["clip"],
        learning_rate=flags["learning_rate"],
        max_grad_norm=flags["max_grad_norm"],
        ent_coef=flags["entropy_weight"],
        vf_coef=flags["value_weight"],
        total_timesteps=flags["steps"],
    )
    return algorithm, "actor_ts"


def build_pqn(flags: dict[str, Any]) -> tuple[Any, str]:
    import rejax

    (_, first_epsilon), (decay_steps, last_epsilon) = flags["epsilon"]
    if flags["hidden"] != [64, 64] or flags["optimizer"] != "adam":
        sys.exit("rejax's PQN is always 64x64, with Adam")
    algorithm = rejax.PQN.create(
        env=flags["env"],
        num_envs=flags["num_envs"],
        num_steps=flags["rollout_length"],
        num_epochs=flags["epochs"],
        num_minibatches=flags["minibatches"],
        gamma=flags["gamma"],
        td_lambda=flags["q_lambda"],
        learning_rate=flags["learning_rate"],
        max_grad_norm=flags["max_grad_norm"],
        eps_start=first_epsilon,
        eps_end=last_epsilon,
        exploration_fraction=decay_steps / flags["steps"],
        total_timesteps=flags["steps"],
    )
    return algorithm, "q_ts"


def score_ppo(algorithm: Any, weights: Any, key: Any, episodes: int) -> float:
    """The mean return of the likeliest actions."""
    from rejax.evaluate import evaluate

    def act(observation: Any, _: Any) -> Any:
        return algorithm.actor.apply(weights, observation[None], method="_action_dist").mode()[0]

    env, parameters = algorithm.env, algorithm.env_params
    limit = parameters.max_steps_in_episode
    return float(evaluate(act, key, env, parameters, episodes, limit)[1].mean())


BUILDERS = {"dqn": build_dqn, "ppo": build_ppo, "pqn": build_pqn}


def main() -> None:
    job = json.loads(sys.argv[1])
    limit_threads(job["threads"])
    import jax

    algorithm, network = BUILDERS[job["method"]](job["flags"])
    algorithm = algorithm.replace(
        eval_callback=lambda *_: None,
        eval_freq=job["flags"]["steps"],
        skip_initial_evaluation=True,
    )

    def train(key: Any) -> tuple[Any, Any, Any]:
        state, _ = algorithm.train(key)
        trained = getattr(state, network)
        # Without the weights among the results, XLA could drop the learning as dead code.
        return state.global_step, trained.step, trained.params

    key = jax.random.PRNGKey(job["flags"]["seed"])
    start = time.perf_counter()
    compiled = jax.jit(train).lower(key).compile()
    ready = time.perf_counter()
    steps, updates, weights = jax.block_until_ready(compiled(key))
    train_seconds = time.perf_counter() - ready
    result = {
        "steps": int(steps),
        # It counts PPO's and PQN's gradient steps, and rltk its rollouts.
        "updates": int(updates)
        // (job["flags"].get("epochs", 1) * job["flags"].get("minibatches", 1)),
        "train_seconds": train_seconds,
        "compile_seconds": ready - start,
    }
    if episodes := job["flags"].get("eval_episodes"):
        result["eval_return_mean"] = score_ppo(algorithm, weights, key, episodes)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
