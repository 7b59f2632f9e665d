"""Trains d3rlpy's discrete CQL. Runs in the peer's environment; see `benchmarks.runners`."""

import json
import sys
import time

import d3rlpy
import gymnasium
import numpy as np
import torch

job = json.loads(sys.argv[1])
flags = job["flags"]
torch.set_num_threads(job["threads"])
d3rlpy.seed(flags["seed"])

data = np.load(flags["data"])
# d3rlpy needs the last row to end an episode.
cut = data["truncated"] | np.append(data["first"][1:], True)
dataset = d3rlpy.dataset.MDPDataset(
    data["observation"],
    data["action"],
    data["reward"],
    data["terminated"],
    cut & ~data["terminated"],
)
agent = d3rlpy.algos.DiscreteCQLConfig(
    learning_rate=flags["learning_rate"],
    batch_size=flags["batch_size"],
    target_update_interval=flags["target_every"],
    alpha=flags["conservative_weight"],
    encoder_factory=d3rlpy.models.VectorEncoderFactory(flags["hidden"]),
    observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
).create()
started = time.perf_counter()
agent.fit(
    dataset,
    flags["steps"],
    flags["steps"],
    logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
    show_progress=False,
)
seconds = time.perf_counter() - started

env = gymnasium.make(flags["env"])
env.reset(seed=flags["seed"])
score = d3rlpy.metrics.evaluate_qlearning_with_environment(agent, env, flags["eval_episodes"])
print(json.dumps({"updates": flags["steps"], "train_seconds": seconds, "eval_return_mean": score}))
