"""One table of environments, through every path that steps one."""

import contextlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from rltk.envs import EnvSource
from rltk.errors import UserError
from rltk.planning import PlaySettings, SwarmSettings
from rltk.planning.job import SwarmJob
from rltk.settings import AgentSettings, EnvSettings
from rltk.training.acting import GreedyActor, greedy_signature
from rltk.training.drivers.compiled import CompiledDriver
from rltk.training.drivers.host import HostDriver
from rltk.training.evaluation import play_episodes
from rltk.training.graph_evaluation import GraphEvaluation
from tests.envs.bad import LENGTH, Case, InGraph, OnHost, Steady
from tests.support import initialise

PIXEL = spaces.Box(0, 255, (1,), np.uint8)
BAD = {
    "nan observation": Case("observation was NaN", observation=np.float32([[0], [np.nan]])),
    "huge observation": Case("too large for float32", observation=([0.0], [1e300])),
    "scaled pixels": Case("does not fit the dtype", PIXEL, ([0.0], [51 / 255])),
    "negative pixels": Case("does not fit the dtype", PIXEL, ([0], [-1])),
    "above discrete": Case("lies outside its space", spaces.Discrete(4), (3, 4)),
    "half a class": Case("does not fit the dtype", spaces.Discrete(4), (1.0, 1.5)),
    "below a nested part": Case(
        "lies outside its space",
        spaces.Dict(dial=spaces.MultiDiscrete([2, 2], start=[0, 5])),
        ({"dial": [0, 5]}, {"dial": [0, 4]}),
    ),
    "not binary": Case("lies outside its space", spaces.MultiBinary(1), np.int8([[1], [2]])),
    "wrong shape": Case(r"expected shape \(1,\), got \(2,\)", observation=[[0.0, 0.0]] * 2),
    "empty space": Case("observation space is empty", spaces.Box(0, 1, (0,)), np.zeros((2, 0))),
    "infinite reward": Case("reward was NaN or infinite", reward=(1.0, np.inf)),
    "huge reward": Case("too large for float32", reward=(1.0, 1e300)),
    "two rewards": Case("reward must be one number", reward=[[1.0, 1.0]] * 2),
    "half a flag": Case("neither true nor false", terminated=(0.0, 0.5)),
    "two flags": Case("must be one truth value", terminated=[[False, False]] * 2),
    "empty mask": Case("mask allows no action", mask=([True, True], [False, False])),
    "additive mask": Case("neither true nor false", mask=([1.0, 1.0], [0.0, -np.inf])),
}
# What the meaning is plain of, with the return of an episode.
PLAIN = {
    "no flag": (Case("", terminated=(None, None)), LENGTH),
    "arrays of one": (Case("", reward=np.ones((2, 1)), terminated=np.array([[0], [1]])), 3),
    "whole floats": (Case("", PIXEL, ([0.0], [255.0]), mask=([1, 1], [1.0, 0.0])), LENGTH),
}


def train(session, driver):
    initialise(session)
    driver.start(session)
    total, count = driver.advance(4 * LENGTH)[1]["episode_return"]
    return total / count


def host(session, source, action=0):
    return train(session, HostDriver(Steady(action), source.host_envs(2), seed=0))


def compiled(session, source, action=0):
    env, limit = source.graph_env, source.time_limit
    return train(session, CompiledDriver(Steady(action), env, source.spec, 2, 0, limit))


def evaluation(session, source, action=0):
    actor = GreedyActor(greedy_signature(Steady(action), source.spec), source.spec, session)
    return play_episodes(actor, source.host_envs(2), 3, 0, 100).returns.mean()


def validation(session, source, action=0):
    settings = AgentSettings(validation_episodes=3)
    in_graph = GraphEvaluation(Steady(action), source, settings, 0, 100, ())
    in_graph.start(session)
    return in_graph.play(lambda: None).returns.mean()


def planner(session, source):
    search, play = SwarmSettings(walkers=2, horizon=2), PlaySettings(planner="shooting")
    with contextlib.closing(SwarmJob(source, search, play, 0)) as job:
        job.check_stop = lambda: None
        initialise(session)
        job.start(session)
        total, count = job.advance(LENGTH)[1]["episode_return"]
    return total / count


PATHS = {host: OnHost, compiled: InGraph, evaluation: OnHost, validation: InGraph, planner: OnHost}


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", BAD)
def test_every_path_refuses_a_bad_value_by_its_cause(session, name, path):
    # A planner's walkers meet NaN first, and cannot tell a reward's from an observation's.
    message = "NaN or infinite" if path is planner and "NaN" in BAD[name].message else ""
    with pytest.raises(UserError, match=message or BAD[name].message):
        path(session, EnvSource(EnvSettings(), lambda: PATHS[path](BAD[name])))


@pytest.mark.parametrize("path", [host, evaluation, planner])
@pytest.mark.parametrize("name", ["above discrete", "scaled pixels"])
def test_a_graph_env_is_refused_outside_the_compiled_driver_too(session, name, path):
    with pytest.raises(UserError, match="its space"):
        path(session, EnvSource(EnvSettings(), lambda: InGraph(BAD[name])))


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", PLAIN)
def test_every_path_accepts_what_is_plain(session, name, path):
    case, expected = PLAIN[name]
    assert path(session, EnvSource(EnvSettings(), lambda: PATHS[path](case))) == expected


@pytest.mark.parametrize("path", [host, compiled, evaluation])
def test_an_action_outside_the_space_is_the_policys_fault(session, path):
    with pytest.raises(UserError, match=r"no action to take in Discrete\(2\).*at step 2\b"):
        path(session, EnvSource(EnvSettings(), lambda: PATHS[path](Case(""))), action=2)


@pytest.mark.parametrize("path", [host, compiled])
def test_a_fault_is_reported_with_its_step(session, path):
    with pytest.raises(UserError, match=r"\(at step 6\)"):
        path(session, EnvSource(EnvSettings(), lambda: PATHS[path](BAD["above discrete"])))


@pytest.mark.parametrize("path", [host, evaluation, planner])
def test_reset_may_leave_out_its_info_but_step_may_not_be_of_the_old_form(session, path):
    class Bare(OnHost):
        def reset(self, **options):
            return super().reset(**options)[0]

    class Old(OnHost):
        def step(self, action):
            return super().step(action)[:4] if self.count else super().step(action)

    assert path(session, EnvSource(EnvSettings(), lambda: Bare(Case("")))) == LENGTH
    old_form = pytest.raises(UserError, match=r"step\(\) must return observation, reward")
    with tf.Graph().as_default(), tf.Session() as other, old_form:
        path(other, EnvSource(EnvSettings(), lambda: Old(Case(""))))
