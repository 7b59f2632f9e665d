"""How sessions are set up."""

import os

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.graph import sessions
from rltk.graph.products import measuring_products
from rltk.graph.sessions import flat_callable, open_session
from rltk.settings.startup import tune_tensorflow


@pytest.fixture
def configs(monkeypatch):
    """The config of each session that is opened, on a machine that claims a GPU and four cores."""
    seen, real = [], tf.Session
    monkeypatch.setattr(tf, "Session", lambda config: seen.append(config) or real(config=config))
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind=None: ["GPU:0"])
    monkeypatch.setattr(sessions, "usable_cores", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with tf.Graph().as_default():
        yield seen


def test_a_compiled_call_on_int32_variables_gets_no_gpu(configs):
    count = tf.Variable(1, dtype=tf.int32, use_resource=True)
    step = tf.function(lambda: count.assign_add(1), jit_compile=True, autograph=False)()
    with open_session(threads=0) as session:
        session.run(count.initializer)
        assert session.run(step) == 2
    assert dict(configs[0].device_count) == {"GPU": 0}
    assert configs[0].experimental.executor_type == "SINGLE_THREADED_EXECUTOR"
    assert configs[0].intra_op_parallelism_threads == 4


def test_a_graph_can_ask_for_a_gpu(configs):
    with tf.device("/gpu:0"):
        two = tf.add(1.0, 1.0)
    with open_session() as session:
        assert session.run(two) == 2
    assert not configs[0].device_count and not configs[0].experimental.executor_type


def test_a_session_opened_before_its_graph_runs_v1_control_flow(configs):
    with open_session(optimize=False) as session:
        branches = tf.raw_ops.Switch(data=3, pred=True)
        assert session.run(tf.raw_ops.Merge(inputs=list(branches))[0]) == 3
    assert dict(configs[0].device_count) == {"GPU": 0}


def test_tensorflow_still_has_the_private_names_that_sessions_use(session):
    assert hasattr(session, "_make_callable_from_options"), "flat_callable would be slow"
    number = tf.placeholder(tf.float32, [])
    double = tf.function(lambda x: 2 * x, jit_compile=True, autograph=False)(number)
    assert flat_callable(session, [double], [number])(np.array(3, np.float32)) == [6]
    calls = [op for op in session.graph.get_operations() if "PartitionedCall" in op.type]
    assert "_XlaMustCompile" in calls[0].node_def.attr, "compiled calls would go unrecognised"


@pytest.mark.parametrize("own", ["--xla_dump_to=a\n", "--xla_backend_extra_options=b\n"])
def test_xla_flags_may_name_a_file(tmp_path, monkeypatch, own):
    path = tmp_path / "my flags"
    path.write_text(own)
    monkeypatch.setenv("XLA_FLAGS", str(path))
    tune_tensorflow()
    flags = os.environ["XLA_FLAGS"]
    if "extra_options" in own:
        assert flags == str(path)
    else:
        assert flags.startswith(own) and "small_while_loop" in flags


@pytest.mark.parametrize(
    ("width", "share", "threads"), [(64, "", 1), (192, "", 2), (512, "", 4), (512, "3", 3)]
)
def test_threads_suit_the_work_and_the_share_of_cores(configs, monkeypatch, width, share, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", share)
    weights = tf.zeros([width, width])
    with measuring_products():
        tf.gradients(tf.zeros([256, width]) @ weights, weights)
    open_session(-1).close()
    assert configs[0].intra_op_parallelism_threads == threads
