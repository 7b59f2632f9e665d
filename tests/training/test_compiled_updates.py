"""The host driver with compiled updates: the same steps and checks, or a reason why not."""

import contextlib

import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from experiments import dqn
from rltk.__main__ import run as run_shipped
from rltk.agents import Agent, Cadence, Learner, Policy, PolicyStep, PPOAgent
from rltk.envs import EnvSource
from rltk.errors import UserError, collecting_warnings
from rltk.graph import after_running, state_variable
from rltk.replay import Rollout
from rltk.settings import ControlSettings, EnvSettings, PPOSettings
from rltk.training.drivers.host import HostDriver
from rltk.training.policy_job import compiles_updates
from tests.fresh import run_script
from tests.support import Counter, initialise, result_of


class Clock(Policy):
    def __init__(self, step):
        self.step = step

    def act(self, timestep, state, key, greedy=False):
        extras = {"step": self.step[None] + [0, 0], "draw": tf.random.stateless_uniform([2], key)}
        return PolicyStep(tf.zeros_like(timestep.first, tf.int32), extras, state)


class Diary(Learner):
    """Keeps every step, and reports `metric(learner, count of updates)`."""

    cadence = Cadence(every=6, updates=2, start=12)

    def __init__(self, metric):
        specs = {"step": tf.TensorSpec([], tf.int64), "draw": tf.TensorSpec([], tf.float32)}
        self.steps, self.metric = Rollout(specs, 300, 2), metric
        self.count = state_variable("count", dtype=tf.float32)
        self.table = state_variable("table", [4], tf.float32)
        self.built_beforehand = self.count + 0

    def observe(self, transitions):
        return self.steps.add(transitions.extras)

    def update(self, key):
        count, self.kept = self.count.assign_add(1), self.count + 0
        return after_running([count], {"metric": self.metric(self, count)})


class Diarist(Agent):
    def __init__(self, metric=lambda _, count: count):
        self.metric = metric

    def make_policy(self, spec, step):
        return Clock(step)

    def make_learner(self, policy, spec, step, num_envs):
        return Diary(self.metric)


@contextlib.contextmanager
def started(session, agent, make=Counter):
    envs = EnvSource(EnvSettings(), make).host_envs(2)
    with contextlib.closing(HostDriver(agent, envs, 0)) as driver, collecting_warnings() as said:
        driver.compile_updates()
        initialise(session)
        driver.start(session)
        yield driver, said


def resetting_in_steps():
    pair = gymnasium.vector.SyncVectorEnv([lambda: Counter(3), lambda: Counter(3)])
    return gymnasium.vector.VectorWrapper(pair)


@pytest.mark.parametrize("make", [Counter, resetting_in_steps])
def test_every_step_is_stored_once_and_acts_with_its_own_count_and_draws(session, make):
    with started(session, Diarist(), make) as (driver, said):
        assert driver.has_compiled_updates and driver._collector._ahead and not said
        totals = [driver.advance(until)[1]["metric"] for until in (2, 10, 14, 600)]
    assert totals == [(0, 0), (0, 0), (1 + 2, 2), (sum(range(3, 199)), 196)]
    stored = session.run(driver.learner.steps.read())
    np.testing.assert_array_equal(stored["step"][:, 0], np.arange(0, 600, 2))
    assert len(np.unique(stored["draw"])) == 600
    assert session.run(driver.learner.kept) == 198


@tf.function(autograph=False)
def checked_helper(count):
    return tf.check_numerics(count, "not finite")


def asserting(_, count):
    with tf.control_dependencies([tf.assert_less(count, 4.0, message="too many updates")]):
        return tf.identity(count)


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (asserting, "too many updates"),
        (lambda _, count: tf.check_numerics(1 / (count - 4), "divided by 0"), "divided by 0"),
        (lambda _, count: tf.gather([0.0] * 4, tf.cast(count, tf.int32)), r"updates.py:\d+ had an"),
        (lambda _, count: tf.gather_nd([[0.0] * 4], [0, tf.cast(count, tf.int32)]), "out of range"),
        (lambda own, count: tf.gather(own.table, tf.cast(count, tf.int32)), "out of range"),
    ],
)
def test_a_learners_own_checks_still_hold(session, metric, message):
    with started(session, Diarist(metric)) as (driver, _):
        driver.advance(12)
        assert driver.has_compiled_updates
        with pytest.raises(UserError, match=message):
            driver.advance(18)


@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        (lambda _, count: tf.py_func(np.abs, [count], tf.float32), "XLA has no PyFunc op"),
        (lambda _, count: count + 0 * tf.random_normal([]), "ignore the seed"),
        (lambda own, count: count + 0 * own.built_beforehand, "built beforehand"),
        (lambda _, count: checked_helper(count + 0), "drop an assertion"),
    ],
)
def test_what_xla_would_change_or_refuse_runs_uncompiled_with_a_warning(session, metric, cause):
    with started(session, Diarist(metric)) as (driver, said):
        assert driver.advance(18)[1]["metric"] == (1 + 2 + 3 + 4, 4)
    assert not driver.has_compiled_updates and cause in said[0]


def test_compiling_is_repaid_by_gradient_steps(session):
    envs = EnvSource(EnvSettings()).host_envs(1)
    agent = PPOAgent(PPOSettings(rollout_length=100, epochs=10, minibatches=10))
    learner = HostDriver(agent, envs, 0).learner
    assert [compiles_updates(ControlSettings(), learner, steps) for steps in (2_900, 3_000)] == [
        False,
        True,
    ]


def test_a_run_may_change_its_mind_on_resuming(tmp_path):
    flags = [f"--logdir={tmp_path}", "--driver=host", "--warmup=10", "--eval_episodes=1"]
    for steps, choice in ((30, "auto"), (60, "always")):
        assert dqn.main([*flags, f"--steps={steps}", f"--compile_updates={choice}"]) == 0
        assert result_of(tmp_path)["compiled_updates"] == (choice == "always")
    assert result_of(tmp_path)["updates"] == 13


@pytest.mark.slow
def test_agents_compile_under_tf1_behaviour(tmp_path):
    script = """
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
from experiments import dqn, ppo

short = ["--steps=64", "--hidden=4", "--eval_every=32", "--eval_episodes=1", "--eval_max_steps=5"]
short += ["--compile_updates=always"]
pictures = ["--env=ALE/Pong-v5", "--warmup=32", "--batch_size=2", "--replay_size=99"]
pictures += ['--env_kwargs={"screen_size": 39}', "--validation_episodes=1"]
pictures += ["--weight_init=orthogonal"]
assert dqn.main([*short, *pictures, "--logdir=dqn"]) == 0
for driver in ("host", "compiled"):
    assert ppo.main([*short, "--rollout_length=4", f"--driver={driver}", f"--logdir={driver}"]) == 0
"""
    run_script(script, tmp_path)
    assert all(result_of(tmp_path / x)["compiled_updates"] for x in ("dqn", "host", "compiled"))


REPLAY, ROLLOUTS = "--warmup=32 --batch_size=4", "--rollout_length=4 --num_envs=4"
AGENTS = [
    f"dqn {REPLAY} --prioritized --n_step=3 --noisy --head=c51 --history=2",
    f"dpiqn {REPLAY} --method=drpiqn",
    f"td3 {REPLAY} --normalize_observations",
    f"ppo {ROLLOUTS} --core=lstm --target_kl=0.01 --recompute_advantages --scale_rewards_by_return",
    f"trpo {ROLLOUTS} --epochs=1",
    f"impala {ROLLOUTS}",
]


@pytest.mark.slow
@pytest.mark.parametrize("line", AGENTS, ids=lambda line: line.split()[0])
def test_each_kind_of_agent_compiles_on_the_host(tmp_path, line):
    name, *flags = line.split()
    flags += ["--driver=host", "--compile_updates=always", "--steps=64", "--hidden=4"]
    assert run_shipped(name, [*flags, "--eval_episodes=1", f"--logdir={tmp_path}"]) == 0
    result = result_of(tmp_path)
    assert result["compiled_updates"] and result["updates"] and not result["warnings"]
