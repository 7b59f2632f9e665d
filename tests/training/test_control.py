"""Callbacks, warm starts, early stops, the user's metrics and devices, under both drivers."""

import functools
import shutil

import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces
from tensorflow.python.framework import kernels

from experiments import dqn, evaluate, plot
from rltk import agents, envs
from rltk.errors import UserError
from rltk.graph import state_variable
from rltk.graph.devices import device_name, placed_on
from rltk.networks import FeedForward
from rltk.runs import Callback, load_checkpoint
from rltk.settings import EnvSettings
from rltk.training.drivers.host import HostDriver
from tests.support import assert_same_state, metrics_of, result_of, saved_state

HERE = "tests.training.test_control"
FLAGS = f"--env={HERE}:Walk --hidden=4 --batch_size=4 --warmup=8 --replay_size=64 --log_every=12"
FLAGS += " --eval_every=24 --validation_episodes=2 --eval_episodes=2 --steps=48"
FLAGS += " --normalize_observations"
both_drivers = pytest.mark.parametrize("driver", ["compiled", "host"])


class Walk(envs.GraphEnv):
    """Three steps that pay 1. Its `info` has the distance so far, and succeeds from 3 on."""

    action_space, max_episode_steps = spaces.Discrete(2), 3

    def __init__(self, width=2):
        self.width = width
        parts = {"place": spaces.Box(0, 9, (width,)), "noise": spaces.Discrete(2)}
        self.observation_space = spaces.Dict(parts)

    def observe(self, place):
        return {
            "place": tf.tile(place[:, None], [1, self.width]),
            "noise": 0 * tf.cast(place, tf.int32),
        }

    def reset(self, key, batch_size=1):
        return tf.zeros([batch_size]), self.observe(tf.zeros([batch_size]))

    def step(self, place, action, key):
        place += 1
        info = {"distance": place, "is_success": place > 2}
        return envs.EnvStep(place, self.observe(place), tf.ones_like(place), place < 0, info=info)


class Watcher(Callback):
    """Logs the norm of the weights, and notes where the update's ops and replay were placed."""

    def build(self, run):
        self.norm = tf.global_norm(run.job.policy.model.trainable_variables)

    def on_log(self, run, metrics):
        run.log({"norm": run.session.run(self.norm)})

    def on_end(self, run, result):
        metadata, variables = tf.RunMetadata(), [*tf.trainable_variables(), *tf.local_variables()]
        options = tf.RunOptions(output_partition_graphs=True)
        run.session.run(variables, options=options, run_metadata=metadata)
        devices = {x.name: x.device for graph in metadata.partition_graphs for x in graph.node}
        ends = {"weights": variables[0].op.name, "replay": "replay/column_0"}
        run.log({part: int(devices[name][-1]) for part, name in ends.items()})


def train(folder, *flags, status=0):
    assert dqn.main([*FLAGS.split(), f"--logdir={folder}", *flags]) == status
    return folder


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return train(tmp_path_factory.mktemp("plain"))


@both_drivers
def test_a_run_is_watched_on_another_device_and_stopped_at_its_goal(tmp_path, driver, capsys):
    flags = [f"--driver={driver}", "--device=cpu:1", f"--callback={HERE}:Watcher"]
    flags += ["--stop_at_return=3", "--log_info=distance,speed", "--observation_keys=place"]
    result = result_of(train(tmp_path, *flags))
    assert (result["steps"], result["stopped_by"]) == (24, "--stop_at_return=3")
    assert (result["weights"], result["replay"]) == (1, driver == "compiled")
    assert (result["eval_info/distance"], result["eval_info/is_success"]) == (3, 1)
    assert result["updates"] > 0 and "info['speed']" in result["warnings"][0]
    for row in metrics_of(tmp_path):
        assert (row["info/distance"], row["info/is_success"]) == ("3.0", "1.0") and row["norm"]
    assert b"info/distance" in next(tmp_path.glob("events*")).read_bytes()
    state = saved_state(tmp_path)
    assert {state[name].shape for name in state if name.endswith("linear_0/w")} == {(2, 4)}
    if driver == "host":
        capsys.readouterr()
        assert evaluate.main([f"--logdir={tmp_path}"]) == 0
        assert '"eval_info/distance": 3.0' in capsys.readouterr().out
        drawn = ["--metric=info/distance", "--score=eval_info/distance"]
        assert plot.main([str(tmp_path), *drawn, f"--output={tmp_path}/a.png"]) == 0
        assert ",eval_info/distance,1,3" in (tmp_path / "a_scores.csv").read_text()


def test_watching_leaves_a_compiled_run_as_it_was(plain, tmp_path):
    assert result_of(plain)["driver"] == "compiled"
    flags = [f"--callback={HERE}:Watcher", "--log_info=distance", "--stop_at_return=4"]
    assert_same_state(plain, train(tmp_path, *flags))


@both_drivers
def test_a_warm_start_takes_what_fits_and_lists_the_rest(plain, tmp_path, driver):
    source = shutil.copytree(plain, tmp_path / "source")
    flags = [f"--init_from={source}", f"--driver={driver}", "--hidden=4,3", "--seed=1"]
    old, new = saved_state(source), saved_state(train(tmp_path / "run", *flags, "--steps=0"))
    loaded = [x for x in old if x.endswith(("linear_0/w", "linear_0/b")) or "moments" in x]
    assert len(loaded) == 7 and any("target" in name for name in loaded)
    np.testing.assert_equal([new[name] for name in loaded], [old[name] for name in loaded])
    assert not any(new[name].any() for name in new if "Adam" in name or name == "step")
    warning = result_of(tmp_path / "run")["warnings"][0]
    assert "could not load" in warning and "linear_0" not in warning and "(absent)" in warning
    if driver == "host":
        shutil.rmtree(source)
        assert warning in result_of(train(tmp_path / "run", *flags))["warnings"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--init_from={plain} --network=tests.support:plain_network --env=CartPole-v1",
            "no weight of that dqn",
        ),
        ("--init_from={plain}/policy", "no checkpoint is there"),
        ("--init_from={plain}/metrics.csv", "damaged, or no checkpoint"),
        ("--stop_at_return=1 --eval_every=0", "needs validation"),
        ("--callback=tests.support:initialise", "without arguments"),
        ("--callback=tests.support:Counter", "expected a subclass"),
        ("--device=TPU:0", "TensorFlow sees only"),
        ("--device=first gpu", "expected a name"),
        ("--observation_keys=plaec", "only noise, place"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(plain, tmp_path, capsys, flags, message):
    words = [f"--{word.strip()}" for word in flags.format(plain=plain).split("--")[1:]]
    train(tmp_path / "run", "--driver=host", *words, status=2)
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_a_checkpoint_loads_into_the_users_session(plain, session):
    spec = envs.EnvSource(EnvSettings(), Walk).spec
    agent = agents.DQNAgent(network=functools.partial(FeedForward, hidden=[4]))
    agent.make_policy(spec, state_variable("step"))
    session.graph.finalize()
    assert load_checkpoint(session, plain) == 48
    stored = saved_state(plain)
    for variable in tf.global_variables():
        np.testing.assert_array_equal(session.run(variable), stored[variable.op.name])


def test_loading_names_the_variables_that_do_not_fit(plain, session):
    tf.Variable([1.0], name="step")
    tf.Variable(1.0, name="mine")
    with pytest.raises(UserError, match=r"step \(int64\[\], not float32\[1\]\), mine \(absent\)"):
        load_checkpoint(session, plain)


def has_gpu_kernel(kind, dtype):
    for kernel in kernels.get_registered_kernels_for_op(kind).kernel:
        types = [x.allowed_values.list.type for x in kernel.constraint if x.name in ("T", "dtype")]
        if kernel.device_type in ("GPU", "DEFAULT") and all(dtype in x for x in types):
            return True
    return False


@pytest.mark.parametrize(
    ("agent", "env"),
    [(agents.DQNAgent, "CartPole"), (agents.PPOAgent, "CartPole"), (agents.SACAgent, "Pendulum")],
)
def test_what_is_placed_on_a_gpu_has_kernels_there(session, agent, env):
    source = envs.EnvSource(EnvSettings(), lambda: gymnasium.make(f"{env}-v1"))
    with placed_on("/device:GPU:0", compiled=False):
        HostDriver(agent(), source.host_envs(1), 0)
    assert {x.device for x in tf.local_variables()} == {"/device:CPU:0"}
    for variable in tf.global_variables():
        assert variable.device == "/device:GPU:0"
        assert has_gpu_kernel("VarHandleOp", variable.dtype.as_datatype_enum)
    heavy = [op for op in session.graph.get_operations() if op.type.endswith(("MatMul", "Adam"))]
    assert heavy and all("GPU" in op.device for op in heavy)
    assert all(has_gpu_kernel(op.type, op.get_attr("T").as_datatype_enum) for op in heavy)


def test_a_compiled_loop_with_int32_state_is_refused_on_a_gpu(session):
    assert not has_gpu_kernel("VarHandleOp", tf.int32.as_datatype_enum)
    with pytest.raises(UserError, match="--driver=host"), placed_on("/device:GPU:0", compiled=True):
        state_variable("actions", dtype=tf.int32, local=True)
    assert [device_name(x) for x in ("", "cpu", "/CPU:1")] == ["", "", "/device:CPU:1"]
