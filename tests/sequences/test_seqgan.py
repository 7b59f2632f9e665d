import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.sequences import SequenceDiscriminator, seqgan_losses
from tests.fresh import run_script


@pytest.mark.parametrize("baseline", [False, True])
def test_each_loss_has_its_value_and_trains_its_own_network(session, baseline):
    logits, scale = tf.zeros(2), tf.constant(np.log(3), tf.float32)

    def coin(tokens, state):
        return tf.zeros_like(tokens, tf.float32)[..., None] + logits, None

    def likes_a_leading_one(tokens):
        return scale * tf.cast(2 * tokens[:, 0] - 1, tf.float32)

    real = tf.placeholder(tf.int32, [None, 2])
    losses = seqgan_losses(coin, likes_a_leading_one, real, baseline=baseline, seed=1)
    found = session.run(losses, {real: np.ones((16, 2))})
    leading = found.tokens[:, 0]
    assert 0 < leading.sum() < 16
    reward = np.where(leading, 0.75, 0.25)
    np.testing.assert_allclose(found.rewards, np.stack([reward, reward], 1), 1e-6)
    advantage = reward - baseline * reward.mean()
    np.testing.assert_allclose(found.generator_loss, 2 * np.log(2) * advantage, atol=1e-6)
    expected = -(np.log(0.75) + np.log(1 - reward)) / 2
    np.testing.assert_allclose(found.discriminator_loss, expected, 1e-6)
    reached = [
        [gradient is not None for gradient in tf.gradients(loss, [logits, scale])]
        for loss in (losses.generator_loss, losses.discriminator_loss)
    ]
    assert reached == [[True, False], [False, True]]


def test_importing_the_package_lets_sonnet_work_in_a_v1_graph(tmp_path):
    source = """
import sonnet as snt
import tensorflow.compat.v1 as tf
from rltk import sequences
with tf.Graph().as_default():
    print(snt.Linear(3)(tf.zeros([1, 2])).shape)
"""
    assert run_script(source, tmp_path)[0] == "(1, 3)\n"


def test_the_discriminator_reads_every_width_and_drops_features_only_with_a_key(session):
    judge, tokens = (
        SequenceDiscriminator(5, 2, 16, widths=(1, 3), dropout=0.5),
        tf.constant([[1, 4]]),
    )
    logits = [judge(tokens, key) for key in (None, None, [0, 1], [0, 1], [0, 2])]
    shapes = [x.shape.as_list() for x in judge.variables if "filters" in x.name and "/w" in x.name]
    assert shapes == [[2, 16], [6, 16]]
    session.run(tf.global_variables_initializer())
    plain, again, dropped, same_key, other_key = np.ravel(session.run(logits))
    assert plain == again != dropped == same_key != other_key
