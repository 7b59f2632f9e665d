import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk import graph
from rltk.graph.nests import name_leaves
from tests.support import initialise


def test_freezing_restores_in_place_through_nesting_and_errors(session):
    tf.add_to_collection("c", 1)
    reference = tf.get_collection_ref("c")
    with pytest.raises(KeyError), graph.freeze_collection("c", "new"):
        tf.add_to_collection("c", 2)
        tf.add_to_collection("new", 2)
        with graph.freeze_collection("c"):
            tf.add_to_collection("c", 3)
        assert reference == [1, 2]
        raise KeyError
    assert reference is tf.get_collection_ref("c")
    assert (reference, tf.get_collection("new")) == ([1], [])


def test_only_the_first_replica_updates_a_moving_summary(session):
    averages = []
    for replica in range(2):
        with graph.maybe_freeze_updates(replica > 0):
            averages.append(graph.moving_summary("cost", 7.0))
    initialise(session)
    session.run(tf.get_collection(tf.GraphKeys.UPDATE_OPS))
    assert session.run(averages) == pytest.approx([7, 0])


def test_moving_average_is_bias_corrected(session):
    value = tf.placeholder(tf.float32, [])
    average = graph.moving_average(value, 0.5)
    initialise(session)
    assert [session.run(average.update, {value: x}) for x in (3, 6)] == pytest.approx([3, 5])
    assert session.run(average.value) == pytest.approx(5)


def test_a_scope_does_not_match_longer_names(session):
    for name in ("target/b", "target/a", "target_2/a", "targets"):
        tf.get_variable(name, [])
    assert [v.op.name for v in graph.scope_variables("target")] == ["target/a", "target/b"]
    with pytest.raises(ValueError, match="'targ' has no variables"):
        graph.scope_variables("targ")


@pytest.mark.parametrize("use_resource", [False, True])
def test_hard_and_soft_target_updates(session, use_resource):
    target, online = (
        [tf.Variable(x, use_resource=use_resource) for x in (y, int(y))] for y in (5.0, 1.0)
    )
    initialise(session)
    session.run(graph.update_target(target, online, 0.25))
    assert session.run(target) == [4, 1]
    session.run(graph.update_target(target, online))
    assert session.run([target, online]) == [[1, 1], [1, 1]]


def test_target_updates_refuse_bad_pairs(session):
    a, b, wide = tf.Variable(1.0), tf.Variable(1.0), tf.Variable([1.0])
    for arguments in (([], []), ([a], [b, b]), ([a], [wide]), ([a], [a]), ([a], [b], 1.5)):
        with pytest.raises(ValueError, match="update_target"):
            graph.update_target(*arguments)


def test_keys_are_distinct_and_the_same_under_xla():
    def derive():
        key = graph.make_key(3)
        children = graph.split_key(key, 3)
        folded = [graph.fold_in(parent, tf.range(1000)) for parent in (key, *children)]
        return tf.concat([children, *folded], 0)

    keys = derive().numpy()
    assert len(np.unique(keys, axis=0)) == 4003
    np.testing.assert_array_equal(keys, tf.function(derive, jit_compile=True)())
    # SplitMix64's published first output for the seed 0.
    assert graph.make_key(0).numpy().view(np.uint64) == 0xE220A8397B1DCDAF


@pytest.mark.parametrize(
    ("interpolate", "expected"),
    [(True, [1, 1, 0.55, 0.5, 0.25, 0, 0]), (False, [1, 1, 1, 0.5, 0.5, 0, 0])],
)
def test_schedule(interpolate, expected):
    points = [(100, 1), (1100, 0.1), (1100, 0.5), (1200, 0)]
    steps = (0, 100, 600, 1100, 1150, 1200, 10**12)
    values = [float(graph.schedule(step, points, interpolate=interpolate)) for step in steps]
    assert values == pytest.approx(expected)


def test_parameter_summaries_pick_by_pattern(session):
    variables = [tf.Variable([3.0, -3.0], name="w"), tf.Variable(1.0, name="b")]
    merged = graph.parameter_summaries(variables, "w$")
    initialise(session)
    histogram, rms = tf.Summary.FromString(session.run(merged)).value
    assert (histogram.histo.num, rms.tag, rms.simple_value) == (2, "w/rms", 3)
    with pytest.raises(ValueError, match="matches"):
        graph.parameter_summaries(variables, "kernel")


def test_static_checks_name_function_argument_and_shapes():
    with graph.checked_arguments("f") as check:
        check.floats("x", np.zeros((2, 5, 3)), "... A")
        with pytest.raises(ValueError, match=r"f: `y` must be of shape \[B, A=3\], got \[2, 4\]"):
            check.floats("y", np.zeros((2, 4)), "B A")
        with pytest.raises(ValueError, match="`y` must be float64, got float32"):
            check.floats("y", tf.zeros([2, 5]), "...")
        assert check.floats("y", [[1] * 5] * 2, "...").dtype == tf.float64


@pytest.mark.parametrize("shape", ["B", "..."])
@pytest.mark.parametrize("bad", [[[1], [2]], [1], 1])
def test_unknown_shapes_are_checked_at_run_time(session, shape, bad):
    x, y = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    with graph.checked_arguments("f") as check:
        total = check.floats("x", x, shape) + check.floats("y", y, shape)
    assert session.run(total, {x: [1, 2], y: [1, 2]}).tolist() == [2, 4]
    with pytest.raises(tf.errors.InvalidArgumentError, match="f: `y` must be of shape"):
        session.run(total, {x: [1, 2], y: bad})


def test_a_bad_index_is_an_error_or_nan():
    values = tf.constant([[1, -np.inf], [3, 4]])
    assert graph.batched_index(values, [0, 1]).numpy().tolist() == [1, 4]
    with pytest.raises(tf.errors.InvalidArgumentError, match="`indices`"):
        graph.batched_index(values, [0, 2])
    compiled = tf.function(graph.batched_index, jit_compile=True)(values, tf.constant([0, -1]))
    np.testing.assert_equal(compiled.numpy(), [1, np.nan])


def test_leaf_names_are_identifiers_and_never_collide():
    named = name_leaves("x", {"a": {"b": 1}, "a b": 2, "c": (3, None)})
    assert named == {"x_a_b": 1, "x_a_b_": 2, "x_c_0": 3}
