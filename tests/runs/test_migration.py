"""Checkpoints of an older format, which is made up here."""

import tracemalloc

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.errors import UserError
from rltk.graph import state_variable
from rltk.runs import checkpoints
from rltk.runs.migration import MIGRATIONS, StoredArray

ROWS = 2**20


def rename_and_reshape(manifest, arrays):
    manifest["flags"] = {"gamma": manifest["flags"]["discount"]}
    arrays["kernel"] = arrays.pop("w").reshape(2, 3)
    arrays["frames"] = arrays.pop("buffer").reshape(ROWS // 64, 64)
    del arrays["unused"]


def convert_and_add(_, arrays):
    arrays["frames"] = arrays["frames"].map(lambda x: x / 2, np.float32)
    arrays["priorities"] = StoredArray.of(np.broadcast_to(np.float32(1), [ROWS // 64, 64]))


@pytest.fixture
def old(tmp_path, monkeypatch):
    """A checkpoint, after which the format changes twice."""
    monkeypatch.setattr("rltk.runs.variables._SLICE_BYTES", 2**16)
    with tf.Graph().as_default(), tf.Session() as session:
        for name, size in (("w", 6), ("buffer", ROWS), ("unused", 1)):
            session.run(tf.Variable(tf.range(size), name=name).initializer)
        checkpoints.Checkpoints(tmp_path).save(session, 8, {"flags": {"discount": "0.9"}})
    first = checkpoints.FORMAT
    monkeypatch.setitem(MIGRATIONS, first, rename_and_reshape)
    monkeypatch.setitem(MIGRATIONS, first + 1, convert_and_add)
    monkeypatch.setattr(checkpoints, "FORMAT", first + 2)
    return tmp_path / "step-000000000008.npz"


def new_variables():
    large = [
        state_variable(x, [ROWS // 64, 64], tf.float32, local=True)
        for x in ("frames", "priorities")
    ]
    return state_variable("kernel", [2, 3], tf.int32), *large


def test_every_older_format_has_a_migration():
    assert sorted(MIGRATIONS) == list(range(1, checkpoints.FORMAT))


def test_an_older_checkpoint_is_streamed_through_each_migration_and_left_alone(old, session):
    before, variables, checked = old.read_bytes(), new_variables(), []
    saved = checkpoints.Checkpoints(old.parent)
    tracemalloc.start()
    manifest = saved.restore(session, lambda manifest: checked.append(manifest["flags"]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(before) / 3
    assert checked == [{"gamma": "0.9"}] and manifest["format"] == checkpoints.FORMAT
    kernel, frames, priorities = session.run(variables)
    assert kernel.tolist() == [[0, 1, 2], [3, 4, 5]] and (priorities == 1).all()
    np.testing.assert_array_equal(frames.ravel(), np.arange(ROWS) / 2)
    saved.take_over()
    saved.save(session, 9, {"flags": manifest["flags"]})
    assert old.read_bytes() == before
    assert saved.restore(session, checked.append)["flags"] == {"gamma": "0.9"}


def test_damage_is_still_noticed(old, session):
    new_variables()
    data = bytearray(old.read_bytes())
    data[len(data) // 2] ^= 1
    old.write_bytes(data)
    with pytest.raises(UserError, match="Bad CRC"):
        checkpoints.Checkpoints(old.parent).restore(session, lambda _: None)


def test_a_variable_of_any_length_or_an_unusual_dtype_comes_back(tmp_path, session):
    growing = tf.Variable(tf.zeros([0, 2]), shape=[None, 2], use_resource=True)
    small = tf.Variable(tf.constant([1.5], tf.bfloat16))
    saved = checkpoints.Checkpoints(tmp_path)
    session.run([growing.assign(tf.ones([3, 2])), small.initializer])
    saved.save(session, 0, {})
    session.run([growing.initializer, small.assign(tf.zeros([1], tf.bfloat16))])
    saved.restore(session, lambda _: None)
    assert session.run(growing).tolist() == [[1, 1]] * 3 and session.run(small)[0] == 1.5
