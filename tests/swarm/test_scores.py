import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

from rltk import swarm

KEY = [1, 2]
LINE, RING = np.array([0.0, 1.0, 3.0]), [1, 2, 0]


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([0, 1], [0.367879, 1.693147]),
        ([1, 2, 3], [0.293833, 1, 1.799642]),
        ([0, 0, 0, 4], [0.561384, 0.561384, 0.561384, 2.005053]),
        ([0.1, 0.1, 0.1], [1, 1, 1]),
        (np.full(3, 0.1), [1, 1, 1]),
        (np.full(2, 7, np.uint8), [1, 1]),
        ([5], [1]),
    ],
)
def test_relativize_gives_the_worked_values_as_floats(x, expected):
    result = swarm.relativize(x)
    assert result.dtype.is_floating
    close(result, expected)


@pytest.mark.parametrize("count", [2, 7, 100])
def test_relativize_keeps_order_and_bounds_at_any_offset_and_scale(count):
    x = np.random.default_rng(count).standard_cauchy(count)
    result, reach = swarm.relativize(x).numpy(), np.sqrt(count - 1)
    np.testing.assert_array_equal(np.argsort(result), np.argsort(x))
    assert np.exp(-reach) - 1e-9 <= result.min() <= result.max() <= 1 + np.log1p(reach) + 1e-9
    for scale, offset in [(3, -40), (1e-200, 0), (1e200, 0)]:
        close(swarm.relativize(scale * x + offset), result)


def test_an_outlier_in_a_large_swarm_stays_positive():
    assert swarm.relativize(np.arange(50_000) > 0)[0] > 0


def test_what_is_not_finite_is_an_error_or_nan_under_xla():
    compiled = tf.function(swarm.relativize, jit_compile=True, autograph=False)
    for x in ([1, 1, np.nan], [1, 2, np.inf], [-np.inf] * 3):
        with pytest.raises(tf.errors.InvalidArgumentError, match="`x` must be finite"):
            swarm.relativize(x)
        assert np.isnan(compiled(tf.constant(x))).all()


def test_distances_are_those_to_the_companions():
    close(swarm.euclidean_distance(LINE[:, None], LINE[RING, None]), [1, 2, 3])
    score = swarm.distance_score(LINE.reshape(3, 1, 1), companions=RING)
    close(score.value, [0.293833, 1, 1.799642])
    with pytest.raises(tf.errors.InvalidArgumentError, match="indices of walkers"):
        swarm.distance_score(LINE, companions=[0, 1, 3])


def test_any_function_can_be_the_distance():
    score = swarm.distance_score(LINE, companions=RING, distance=lambda a, b: (b - a)[:, 0])
    close(score.value, swarm.relativize([1, 2, -3]))
    with pytest.raises(ValueError, match="`distance` must be of shape"):
        swarm.distance_score(LINE, distance=lambda a, b: b - a)


@pytest.mark.parametrize(
    ("rewards", "options", "expected"),
    [
        ([1, 2, 3], {}, [0.086338, 1, 3.238712]),
        ([3, 2, 1], {}, [0.528794, 1, 0.528794]),
        ([3, 2, 1], {"dead": [True, False, False]}, [0.528794, 1, 0.528794]),
        ([3, 2, 1], {"dist_coef": 0}, [1.799642, 1, 0.293833]),
        ([3, 2, 1], {"reward_coef": 2}, [0.951640, 1, 0.155377]),
        ([3, 2, 1], {"dist_coef": 0, "reward_coef": 0, "other_reward": 4}, [4, 4, 4]),
        ([3, 2, 1], {"dist_coef": 0, "reward_coef": 0, "other_reward": [[5], [6], [7]]}, [5, 6, 7]),
    ],
)
def test_virtual_reward_gives_the_worked_values(rewards, options, expected):
    close(swarm.virtual_reward(LINE, rewards, companions=RING, **options).value, expected)


def test_bytes_are_cast_before_they_are_subtracted():
    close(swarm.euclidean_distance(np.uint8([[0]]), np.uint8([[1]])), [1])
    ram = np.random.default_rng(0).integers(256, size=(9, 4, 2), dtype=np.uint8)
    scores = [swarm.virtual_reward(x, np.arange(9), seed=KEY) for x in (ram, ram.astype(float))]
    close(scores[0].value, scores[1].value)
    repeated = swarm.virtual_reward(ram, np.arange(9), companions=scores[0].companions)
    close(repeated.value, scores[0].value)


def test_cross_distances_go_to_the_living_of_the_other_swarm():
    host, external = swarm.cross_virtual_reward(
        LINE, [1, 2, 3], [9.0, -1.0], [0, 1], external_dead=[True, False], seed=KEY
    )
    np.testing.assert_array_equal(host.companions, [1, 1, 1])
    close(host.value, swarm.relativize([1, 2, 4]) * swarm.relativize([1, 2, 3]))
    distances = np.abs([9.0, -1.0] - LINE[external.companions])
    close(external.value, swarm.relativize(distances.astype("f")) * swarm.relativize([0, 1]))


def test_external_walkers_are_measured_only_against_living_hosts():
    _, external = swarm.cross_virtual_reward(
        LINE, [1, 2, 3], np.arange(9.0), np.ones(9), host_dead=[True, True, False], seed=KEY
    )
    np.testing.assert_array_equal(external.companions, [2] * 9)


def test_only_joint_normalisation_sees_that_one_swarm_is_better():
    swarms = LINE, [1, 2, 3], LINE, [11, 12, 13]
    host, external = swarm.cross_virtual_reward(*swarms, dist_coef=0, seed=KEY)
    close(host.value, external.value)
    host, external = swarm.cross_virtual_reward(*swarms, dist_coef=0, joint=True, seed=KEY)
    close(np.concatenate([host.value, external.value]), swarm.relativize([1, 2, 3, 11, 12, 13]))


def test_a_uniform_frame_stays_uniform():
    frame = np.broadcast_to(np.uint8([200, 100, 50]), (21, 16, 3))
    np.testing.assert_array_equal(swarm.resize_frame(frame, 5, 3), frame[:3, :5], strict=True)
    grey = np.full((3, 5), 124, np.uint8)
    np.testing.assert_array_equal(swarm.resize_frame(frame, 5, 3, "L"), grey, strict=True)
    with pytest.raises(ValueError, match="`mode` must be"):
        swarm.resize_frame(frame, 5, 3, "grey")


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("size", [(5, 8), (40, 30)])
def test_resizing_agrees_with_pillow(mode, size):
    frame = np.random.default_rng(0).integers(40, 216, size=(21, 16, 3), dtype=np.uint8)
    expected = Image.fromarray(frame).convert(mode).resize(size, Image.Resampling.BICUBIC)
    actual = swarm.resize_frame(frame, *size, mode).numpy().astype(int)
    np.testing.assert_allclose(actual, np.asarray(expected), atol=1)
