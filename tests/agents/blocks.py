"""Learners on fixed blocks, with no driver or environment."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk.graph import TimeStep, Transition, state_variable
from tests.support import initialise


def biases(observation, num_outputs):
    """A network whose outputs are its weights, which start at 0."""
    zeros = 0 * tf.reduce_sum(observation, 1, keepdims=True)
    return zeros + tf.get_variable("bias", initializer=tf.zeros([num_outputs]))


def make_learner(agent, spec, num_envs=1):
    step = state_variable("step")
    return agent.make_learner(agent.make_policy(spec, step), spec, step, num_envs)


def episodes(spec, actions, rewards, length=1, extras=()):
    """One environment's episodes, which terminate after `length` steps. Every input is 1."""
    time = np.arange(len(actions))[:, None] % length

    def ones(item):
        return np.ones([*time.shape, *item.shape], item.dtype.as_numpy_dtype)

    seen = TimeStep(ones(spec.timestep().observation), time == 0)
    return Transition(
        timestep=seen,
        action=np.array(actions, spec.action().dtype.as_numpy_dtype)[:, None],
        reward=np.float32(rewards)[:, None],
        terminated=time == length - 1,
        truncated=time < 0,
        next_timestep=seen,
        extras=extras,
        info={name: ones(item) for name, item in spec.info.items()},
    )


def learner_after(session, agent, spec, *arguments, **options):
    """A learner that has observed those `episodes`."""
    learner = make_learner(agent, spec)
    initialise(session)
    session.run(learner.observe(episodes(spec, *arguments, **options)))
    return learner
