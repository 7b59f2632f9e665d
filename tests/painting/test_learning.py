"""Rewards, masks and the model's losses."""

import itertools

import numpy as np
import pytest
import safetensors.numpy
import tensorflow.compat.v1 as tf

from rltk import painting
from rltk.data import read_picture
from rltk.errors import UserError
from rltk.painting import Painter, PaintingModel, PaintSettings, Scene, pixel_reward
from rltk.painting.weight_norm import _as_product
from tests.support import initialise

PIXELS = np.random.default_rng(0).uniform(size=(3, 3, 8, 8, 3)).astype(np.float32)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("l2", 0.105), ("l1", 0.0), ("l1_penalized", -0.05), ("cm", 0.0555), ("cml1", -0.025)],
)
def test_rewards_by_hand(kind, expected):
    # One pixel's error falls from 0.5 to 0.1, and the other's rises from 0.1 to 0.2.
    before, after = np.reshape([[0.5, 0.1], [0.1, 0.2]], (2, 1, 1, 2, 1))
    reward = pixel_reward(before, after, 0 * before, kind, mask=[[[0.5, 1]]])
    np.testing.assert_allclose(reward, [expected], atol=1e-9)


def test_a_mask_of_ones():
    rewards = {x: pixel_reward(*PIXELS, x, mask=np.ones((3, 8, 8))) for x in ("cm", "cml1")}
    np.testing.assert_allclose(rewards["cml1"], pixel_reward(*PIXELS, "l1"), 1e-5)
    np.testing.assert_allclose(rewards["cm"], 1.1 * pixel_reward(*PIXELS, "l2"), 1e-4)


@pytest.mark.parametrize("mask", [None, np.full((3, 8, 8), 255.0), np.ones((3, 8, 8, 1))])
def test_a_missing_or_misread_mask_is_refused(mask):
    with pytest.raises(ValueError, match="`mask` must be"):
        pixel_reward(*PIXELS, "cml1", mask=mask)


def test_the_penalty_of_a_linear_discriminator():
    real, fake = PIXELS[:2, :, 0, 0, :2]
    penalty = painting.gradient_penalty(lambda x: tf.reduce_sum(x * [3, 4], 1), real, fake)
    np.testing.assert_allclose(penalty, [10 * (5 - 1) ** 2] * 3)


def test_edges_and_a_constant_picture():
    images = np.zeros((2, 4, 4, 3))
    images[0, :, 2:] = 0.3
    masks = painting.edge_mask(images)
    np.testing.assert_allclose(masks, [[[0, 1, 1, 0]] * 4, np.ones((4, 4))])


def test_saliency_finds_the_cats_eyes():
    import skimage
    from huggingface_hub import errors

    try:
        saliency = painting.SaliencyMask()
    except UserError as error:
        # This is how the hub says that it is out of reach, and that nothing is cached.
        if not isinstance(error.__cause__, errors.LocalEntryNotFoundError):
            raise
        pytest.skip(f"the weights cannot be fetched: {error}")
    picture = np.full((1, 256, 256, 3), 0.5, np.float32)
    picture[0, 32:128, 128:] = (
        read_picture(f"{skimage.data_dir}/chelsea.png")[70:166, 110:238] / 255
    )
    mask = saliency(picture)[0].numpy()
    assert (mask.min(), mask.max()) == (0, 1)
    assert mask[32:128, 128:].mean() > 2 * mask[160:].mean()
    assert np.abs(saliency(picture[..., ::-1])[0] - mask).max() > 0.05


def test_saliency_feeds_red_to_the_networks_first_channel(tmp_path):
    layers = {"conv1": "bn1", "layer2.0.downsample.0": "layer2.0.downsample.1"}
    for block, index in itertools.product(("1.0", "1.1", "2.0", "2.1"), "12"):
        layers[f"layer{block}.conv{index}"] = f"layer{block}.bn{index}"
    weights, one = {}, np.ones(1, np.float32)
    for conv, norm in layers.items():
        kernel = np.float32([1, 0, 0] if conv == "conv1" else [1])
        weights[f"{conv}.weight"] = kernel.reshape(1, -1, 1, 1)
        weights |= {f"{norm}.{x}": one for x in ("weight", "bias", "running_mean", "running_var")}
    safetensors.numpy.save_file(weights, tmp_path / "red.safetensors")
    picture = np.zeros((1, 32, 32, 3), np.float32)
    picture[:, :, :16, 0] = picture[:, :, 16:, 2] = 1
    mask = painting.SaliencyMask(tmp_path / "red.safetensors")(picture)
    np.testing.assert_allclose(mask[0, 5, ::31], [1, 0], atol=1e-4)


def test_the_actors_input():
    observation = np.zeros((1, 3, 3, 8), np.uint8) + np.uint8([255, 0, 51, 102, 0, 255, 2, 204])
    scene = painting.read_observation(observation)
    planes = painting.actor_input(scene, 8)
    np.testing.assert_allclose(planes[0, 1, 2], [1, 0, 0.2, 0.4, 0, 1, 0.25, 0.5, 1, 0.8], 1e-6)
    assert painting.actor_input(scene._replace(mask=None), 8).shape == (1, 3, 3, 9)


def test_each_sample_has_the_width_of_its_own_step():
    painter = Painter(
        PaintSettings(brush="disc", strokes_per_step=1, episode_length=4, widths=(1, 0.5))
    )
    strokes = painter.strokes(tf.ones([4, 6]), tf.constant([3, 0, 2, 1]))
    assert strokes[:, 0].numpy().tolist() == [[1, 1, w, 1, 1, 1] for w in (0.5, 1, 0.5, 1)]


@pytest.mark.parametrize("flags", [{"reward": "adversarial"}, {"model_based": False}], ids=str)
def test_samples_do_not_mix_and_the_last_step_has_no_future(session, flags):
    settings = PaintSettings(brush="disc", image_size=8, actor_width=4, episode_length=3, **flags)
    model = PaintingModel(Painter(settings), settings)
    pixels = tf.placeholder(tf.float32, PIXELS.shape)
    scene = Scene(pixels[0], pixels[1], tf.constant([0, 1, 2]))
    losses = model.losses(scene, tf.fill([3, 30], 0.5), pixels[2])
    reward = model.reward(scene, scene._replace(canvas=pixels[2]))
    initialise(session)
    # A new critic gives 0 whatever it sees, which would hide a mix.
    session.run([v.assign([1]) for v in tf.global_variables() if "output/gain" in v.name])
    changed = PIXELS * np.reshape([0.5, 1, 1], (3, 1, 1, 1))
    first, second = (
        np.array(session.run([*losses, reward], {pixels: x})) for x in (PIXELS, changed)
    )
    assert first.shape == (4, 3) and np.all(first[:, 0] != second[:, 0])
    np.testing.assert_array_equal(first[:, 1:], second[:, 1:])
    assert first[2, 2] == (0 if settings.model_based else first[3, 2])


def test_a_new_critic_leaves_the_actor_to_the_reward(session):
    settings = PaintSettings(brush="disc", image_size=8, actor_width=4, episode_length=3)
    painter, scene = Painter(settings), Scene(*map(tf.constant, PIXELS[:2]), tf.zeros(3, tf.int32))
    models = PaintingModel(painter, settings), PaintingModel(painter, PaintSettings(gamma=0.0))
    losses = [model.losses(scene, tf.fill([3, 30], 0.5), PIXELS[2]).actor for model in models]
    initialise(session)
    np.testing.assert_array_equal(*session.run(losses))


@pytest.mark.parametrize("side", [1, 5, 8])
def test_the_discriminators_product_is_a_strided_convolution(side):
    rng = np.random.RandomState(0)
    x, kernel = np.float32(rng.normal(size=(2, side, side, 3))), np.float32(rng.rand(5, 5, 3, 4))
    patches, weights = _as_product(tf.constant(x), tf.constant(kernel))
    padded = np.pad(x, [(0, 0), (1, 3), (1, 3), (0, 0)])
    expected = tf.nn.conv2d(padded, kernel, 2, "VALID")
    np.testing.assert_allclose(patches @ tf.reshape(weights, [-1, 4]), expected, atol=1e-4)
