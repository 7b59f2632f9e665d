import functools

import gymnasium
import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from experiments import dqn
from rltk.networks import FeedForward, stack_frames, with_image_layout
from rltk.networks.images import ImageReader
from rltk.networks.torsos import split_image_reading
from tests.support import result_of, saved_state


def batch(*shape):
    return tf.placeholder(tf.float32, [None, *shape])


def filters(network):
    """The shape of each part's first convolution."""
    return [v.shape.as_list() for v in network.variables if v.name.endswith("/conv_0/w:0")]


@pytest.mark.parametrize(
    ("shape", "layout", "read", "is_guess"),
    [
        ((3, 40, 40), "auto", (40, 40, 3), True),
        ((3, 40, 600), "auto", (40, 600, 3), True),
        ((84, 84), "auto", (84, 84, 1), True),
        ((4, 84, 84), "auto", (84, 84, 4), True),
        ((8, 84, 84), "auto", (84, 84, 8), True),
        ((8, 210, 160), "auto", (210, 160, 8), True),
        ((12, 8, 8), "auto", (8, 8, 12), True),
        ((4, 84, 84, 3), "auto", (84, 84, 12), True),
        ((4, 3, 84, 84), "auto", (84, 84, 12), True),
        ((20, 10, 7), "auto", (20, 10, 7), True),
        ((8, 17), "auto", (8, 17), True),
        ((210, 160, 3), "auto", (210, 160, 3), False),
        ((8, 8, 12), "auto", (8, 8, 12), False),
        ((4, 17), "auto", (4, 17), False),
        ((20, 10, 7), "channels_first", (10, 7, 20), False),
        ((12, 8, 8), "channels_last", (12, 8, 8), False),
        ((8, 17), "channels_last", (8, 17, 1), False),
        ((8, 84, 84), "as_is", (8, 84, 84), False),
        ((8, 84, 84), None, (8, 84, 84), True),
    ],
)
def test_how_a_shape_is_read(session, capsys, shape, layout, read, is_guess):
    assert tuple(ImageReader(layout)(batch(*shape)).shape[1:]) == read
    assert ("warning" in capsys.readouterr().err) == is_guess


def test_each_pixel_keeps_its_place():
    frames = np.random.default_rng(0).random((2, 4, 6, 7, 3))
    arranged = ImageReader("auto")(tf.constant(frames))
    np.testing.assert_array_equal(arranged, np.concatenate(list(frames.swapaxes(0, 1)), -1))


def test_every_part_is_convolved_and_reported_once_over_rebuilds(capsys):
    factory = with_image_layout(FeedForward, "auto")
    for _ in range(2):
        with tf.Graph().as_default():
            network = factory(2)
            network({"a": batch(3, 40, 40), "b": batch(9), "c": batch(6, 6, 2)})
            assert filters(network) == [[8, 8, 3, 32], [3, 3, 2, 16]]
    guess, plain = capsys.readouterr().err.splitlines()
    assert "(3, 40, 40) is read as 40x40 pixels with 3 channels" in guess
    assert plain == "Reading an observation of shape (6, 6, 2) as 6x6 pixels with 2 channels."


@pytest.mark.parametrize(
    ("shape", "channels"), [((3, 40, 40), 6), ((84, 84), 2), ((4, 84, 84, 3), 24)]
)
def test_frames_are_arranged_before_they_are_stacked(session, shape, channels):
    arrange, factory = split_image_reading(with_image_layout(FeedForward, "auto"), 2)
    network = factory(2)
    network(stack_frames(tf.stack([arrange(batch(*shape))] * 2, 1)))
    assert filters(network) == [[8, 8, channels, 32]]


def test_other_networks_and_chosen_layouts_are_left_alone():
    chosen = functools.partial(FeedForward, image_layout="as_is")
    assert with_image_layout(chosen, "auto") is chosen
    assert with_image_layout(batch, "auto") is batch
    arrange, network = split_image_reading(batch, 4)
    assert network is batch and arrange(tf.zeros([1, 3, 40, 40])).shape == [1, 3, 40, 40]


class Planes(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (3, 12, 12), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.reset()[0], 0.0, True, False, {}


def test_dqn_stacks_pictures_as_channels_and_reports_its_guess(tmp_path):
    flags = "--env=tests.networks.test_images:Planes --history=2 --steps=4 --warmup=2"
    flags += " --batch_size=2 --hidden=2"
    assert dqn.main([*flags.split(), "--replay_size=9", f"--logdir={tmp_path}"]) == 0
    assert (3, 3, 6, 16) in {value.shape for value in saved_state(tmp_path).values()}
    [warning] = result_of(tmp_path)["warnings"]
    assert "(3, 12, 12) is read as 12x12 pixels with 3 channels, which is a guess" in warning
