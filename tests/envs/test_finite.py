import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose, assert_array_equal

from rltk import envs

KEY = tf.constant([1, 2])


def test_each_task_has_as_many_goals_as_geometry_gives():
    two, three, four = (envs.Pucks(4, count).goals for count in (2, 3, 4))
    assert {name: goal.sum() for name, goal in two.items()} == {
        "stack2": 16,
        "row2": 24,
        "diagonal2": 18,
    }
    counts = [three[name].sum() for name in ("stack3", "row3", "diagonal3", "stairs")]
    assert counts == [16, 16, 8, 48] and four["two_stacks"].sum() == 120 and len(four) == 8


def test_pictures_follow_picking_and_placing_and_objects_keep_their_looks():
    world, rng = envs.Pucks(2, 3, "stack3", shapes=True, noise=0), np.random.default_rng(0)
    state, seen = world.reset(KEY, 16)

    def heights(seen):
        return seen["image"].numpy().reshape(16, 2, 28, 2, 28).max((2, 4)).reshape(16, 4)

    assert_array_equal(np.sort(heights(seen)), [[0, 1, 1, 1]] * 16)
    looks = [iter(row) for row in state[1].numpy()]
    stacks = [
        [[next(own)] if x else [] for x in row] + [[]]
        for own, row in zip(looks, heights(seen), strict=True)
    ]
    for _ in range(12):
        action = rng.integers(4, size=16, dtype=np.int32)
        result = world.step(state, action, KEY)
        for board, cell in zip(stacks, action, strict=True):
            source, target = (4, cell) if board[4] else (cell, 4)
            if board[source]:
                board[target].append(board[source].pop())
        expected = np.array([list(map(len, board)) for board in stacks])
        assert_array_equal(heights(result.observation), expected[:, :4])
        assert_array_equal(result.observation["hand"], expected[:, 4])
        assert_array_equal(result.terminated, expected.max(1) == 3)
        assert_array_equal(result.reward, result.info["reward_stack3"])
        assert_array_equal(result.state[1], [np.concatenate(board) for board in stacks])
        state = result.state
    assert world.render((state[0][0].numpy(), state[1][0].numpy())).shape == (252, 168, 3)


def test_the_depth_image_has_its_noise_and_radii():
    images = envs.Pucks(2).reset(KEY, 100)[1]["image"].numpy()
    assert_allclose(images[:, 0].std(), 0.05, rtol=0.05)
    areas = (images > 0.5).reshape(100, 2, 28, 2, 28).sum((2, 4))
    assert set(np.rint(np.sqrt(areas / np.pi)).ravel()) == {0, 7, 8, 9, 10, 11}


def test_columns_move_within_walls_and_pay_from_the_last():
    world = envs.Columns()
    result = world.step(
        (tf.constant([0, 0, 0, 0, 89, 88]), ()), tf.constant([0, 1, 2, 3, 2, 3]), KEY
    )
    assert_array_equal(result.observation.numpy().reshape(6, -1).argmax(1), [0, 3, 0, 1, 88, 89])
    assert_array_equal(result.reward, [0, 0, 0, 0, 1, 0])
    assert_array_equal(result.info["next_label"], [0, 0, 0, 1, 1, 2])
    assert not result.terminated.numpy().any()


def test_columns_appear_as_their_digits_and_the_test_digits_are_others(monkeypatch):
    numbers = np.arange(5000)
    images = np.stack([numbers // 500, numbers % 500 // 100], 1).astype(np.uint8)[:, None, :, None]
    monkeypatch.setattr("rltk.envs.columns.load_mnist", lambda: (images, numbers // 500))
    for pool, hundreds in (("train", {0, 1, 2, 3}), ("test", {4})):
        (index, _), seen = envs.Columns(digits=pool).reset(KEY, 200)
        assert_array_equal(seen[:, 0, 0], index % 3)
        assert set(seen[:, 0, 1].numpy()) == hundreds


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: envs.Pucks(task="stairs"), "must be one of stack2, row2, diagonal2"),
        (lambda: envs.Pucks(2, 3, "row2"), "always start as row2"),
        (lambda: envs.Pucks(9), "from 2 to 4"),
        (lambda: envs.Columns(10**9), "10,000 cells"),
        (lambda: envs.Columns(digits="some"), "all, train, test"),
    ],
)
def test_impossible_worlds_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
