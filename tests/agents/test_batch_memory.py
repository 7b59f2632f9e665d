import functools

import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk import agents
from rltk.envs import EnvSpec
from rltk.errors import UserError
from rltk.graph import state_variable
from rltk.networks import FeedForward

MILLION = {"batch_size": 2**20, "replay_size": 2**20}


@pytest.mark.parametrize(
    ("kind", "flags", "width", "advice"),
    [
        (agents.PPOAgent, {"epochs": 10_000, "rollout_length": 1024}, 1, "lower --epochs"),
        (agents.TRPOAgent, {"epochs": 10_000, "rollout_length": 1024}, 1, "lower --epochs"),
        (agents.PPOAgent, {"rollout_length": 1024}, 16_384, "network's widths"),
        (agents.IMPALAAgent, {"auxiliary": {"row": 2**16}}, 1, "lower --rollout_length"),
        (agents.SACAgent, MILLION, 16_384, "lower --batch_size"),
        (agents.DQNAgent, MILLION, 16_384, "network's widths"),
        (agents.DQNAgent, MILLION | {"n_step": 1024}, 1, "--n_step"),
        (agents.DQNAgent, MILLION | {"history": 1024}, 1, "--history"),
        (agents.DQNAgent, {"head": "quantile", "atoms": 1024, "batch_size": 9999}, 1, "--atoms"),
        (agents.DQNAgent, {"head": "c51", "atoms": 1024, **MILLION}, 1, "--atoms"),
    ],
)
def test_an_update_too_large_for_memory_is_refused(
    session, monkeypatch, kind, flags, width, advice
):
    def require_memory(what, size, advice):
        if size > 7 * 2**30:
            raise UserError(advice)

    monkeypatch.setattr("rltk.agents.batch_memory.require_memory", require_memory)
    actions = spaces.Box(-1, 1, (1,)) if kind is agents.SACAgent else spaces.Discrete(2)
    spec = EnvSpec(spaces.Box(0, 1, (1,)), actions, info={"row": tf.TensorSpec([], tf.int32)})
    agent = kind(kind.settings_class(**flags), functools.partial(FeedForward, hidden=[width]))
    step = state_variable("step")
    with pytest.raises(UserError, match=advice):
        agent.make_learner(agent.make_policy(spec, step), spec, step, 1024).update([0, 0])
