"""The default network's own convolutions and layer norm, and standardised pixels."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from experiments import dqn
from rltk.agents import ObservationEncoder
from rltk.networks import FeedForward
from rltk.settings import DQNSettings
from tests.support import initialise, saved_state


def test_layer_norm_makes_the_output_independent_of_the_inputs_scale(session):
    images = tf.constant(np.random.default_rng(0).normal(size=(2, 9, 9, 3)), tf.float32)
    networks = [FeedForward(2, [8], convolutions=[(4, 3, 3)], layer_norm=x) for x in (True, False)]
    outputs = [[network(scale * images) for scale in (1, 10)] for network in networks]
    initialise(session)
    normalised, plain = session.run(outputs)
    np.testing.assert_allclose(*normalised, atol=1e-3)
    np.testing.assert_allclose(10 * plain[0], plain[1], rtol=1e-3)


def test_flags_give_the_layers(tmp_path):
    flags = [
        "--env=tests.support:Pictures",
        "--steps=0",
        "--eval_episodes=1",
        "--hidden_norm=layer",
    ]
    assert dqn.main([*flags, "--convolution_layers=5,2,2,7,3,1", f"--logdir={tmp_path}"]) == 0
    state = saved_state(tmp_path)
    filters = {x.shape for name, x in state.items() if "conv_" in name and x.ndim == 4}
    assert filters == {(2, 2, 1, 5), (3, 3, 5, 7)}
    assert any(name.endswith("norm_1/scale") for name in state)


@pytest.mark.parametrize(
    ("layers", "cause"), [("5,2", "three numbers"), ("5,2,2,7,4,1", "only 3 of the picture's 6")]
)
def test_layers_that_do_not_fit_are_refused(layers, cause, capsys):
    assert dqn.main(["--env=tests.support:Pictures", f"--convolution_layers={layers}"]) == 2
    assert cause in capsys.readouterr().err


def test_standardised_pixels_lose_their_still_background(session):
    space, frames = spaces.Box(0, 255, (2,), np.uint8), tf.constant([[80, 0], [80, 200]], tf.uint8)
    encode = ObservationEncoder(space, DQNSettings(normalize_pixels=True))
    initialise(session)
    session.run(encode.update(frames))
    np.testing.assert_allclose(session.run(encode(frames)), [[0, -1], [0, 1]], atol=1e-3)


def test_dense_layer_norm_leaves_out_the_convolutions(session):
    network = FeedForward(2, [8], convolutions=[(4, 3, 3)], layer_norm="dense")
    network(tf.zeros([2, 9, 9, 3]))
    assert [x.shape.as_list() for x in network.variables if "scale" in x.name] == [[8]]
