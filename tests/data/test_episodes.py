import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.data import Episodes, by_class
from rltk.errors import UserError
from rltk.graph import adapt


def coded(classes, count):
    """Each image is [[class, example], [254, 255]], so that its turn can be read too."""
    return [np.uint8([[[c, i], [254, 255]] for i in range(count)]) for c in range(classes)]


def read(row):
    image = np.round(255 * row).reshape(2, 2)
    [turn] = [k for k in range(4) if np.rot90(image, -k)[1].tolist() == [254, 255]]
    return *np.rot90(image, -turn)[0], turn


@pytest.mark.parametrize("rotate", [False, True])
def test_rounds_are_balanced_and_a_label_is_one_class_at_one_turn(rotate):
    classes = coded(9, 6)
    order, turns, rounds = list(map(id, classes)), set(), set()
    batch = Episodes(classes, 4, 3, rotate=rotate).batch(0, 30)
    assert (batch.examples.shape, batch.labels.shape) == ((30, 12, 4), (30, 12, 4))
    for examples, labels in zip(batch.examples, batch.labels.argmax(2), strict=True):
        rows = list(map(read, examples))
        assert (np.sort(labels.reshape(3, 4)) == np.arange(4)).all()
        assert len({row[:2] for row in rows}) == 12 and len({row[0] for row in rows}) == 4
        assert len({(label, row[0], row[2]) for label, row in zip(labels, rows, strict=True)}) == 4
        turns |= {row[2] for row in rows}
        rounds |= set(map(tuple, labels.reshape(3, 4)))
    assert turns == ({0, 1, 2, 3} if rotate else {0}) and len(rounds) > 18
    assert list(map(id, classes)) == order


def test_a_quarter_turn_and_inversion():
    batch = Episodes([np.uint8([[[1, 2], [3, 4]]])], 1, 1, rotate=True, invert=True).batch(0, 40)
    seen = set(map(tuple, np.round(255 * (1 - batch.examples[:, 0]))))
    assert seen == {(1, 2, 3, 4), (2, 4, 1, 3), (4, 3, 2, 1), (3, 1, 4, 2)}


def test_fixed_groups_of_50_classes_give_1200_different_tasks():
    episodes = Episodes(coded(50, 1), 5, 1, fixed_groups=True)
    examples, labels = episodes.batch(0, episodes.num_tasks)
    tasks = np.round(255 * np.einsum("brn,br->bn", labels, examples[..., 0]))
    assert len(tasks) == len(set(map(tuple, tasks))) == 1200
    assert len(set(map(frozenset, tasks))) == 10


def test_any_episode_can_be_asked_for_and_repeats():
    episodes = Episodes(by_class(np.arange(40.0)[:, None], np.arange(40) % 8), 3, 2)
    np.testing.assert_equal(episodes.batch(10**9, 2), episodes.batch(10**9, 2))
    np.testing.assert_equal(episodes.batch(3, 1).examples, episodes.batch(1, 2).examples[1:])


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        (coded(2, 5), {}, "need 3 classes"),
        (coded(3, 1), {}, "needs 2 examples"),
        ([np.zeros((2, 2, 3))] * 3, {"rotate": True}, "square"),
    ],
)
def test_too_little_data_is_refused(classes, options, message):
    with pytest.raises(UserError, match=message):
        Episodes(classes, 3, 2, **options)


@pytest.mark.parametrize(("first_order", "slope"), [(False, 0.64), (True, 1.0)])
def test_adaptation_is_differentiated_through(session, first_order, slope):
    start = tf.constant(3.0)
    end = adapt(tf.square, start, 0.1, 2, first_order=first_order)
    assert session.run([end, *tf.gradients(end, start)]) == pytest.approx([3 * 0.64, slope])
