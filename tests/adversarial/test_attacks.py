import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.adversarial import NoOpAttacker, PGDAttacker, adversarial_loss, pgd, scale_pixels
from rltk.networks import BatchNorm
from tests.support import initialise

RNG = np.random.RandomState(0)
WEIGHTS = RNG.normal(size=(6, 2)).astype(np.float32)
INPUTS, LABELS = RNG.uniform(-1, 1, (40, 6)).astype(np.float32), RNG.randint(2, size=40)


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize(
    ("clean_start", "steps", "scale"), [(1.0, 3, 1), (0.0, 6, 1), (1.0, 3, 1e3)]
)
def test_on_a_linear_model_it_ends_at_the_corner(session, targeted, clean_start, steps, scale):
    options = {"targeted": targeted, "clean_start": clean_start}
    attack = pgd(lambda x: scale * x @ WEIGHTS, INPUTS, LABELS, 0.3, steps, 0.1, **options)
    assert attack.inputs.op.name.endswith("adv_training_sample")
    attack = session.run(attack)
    corner = INPUTS + 0.3 * np.sign(WEIGHTS.T[1 - LABELS] - WEIGHTS.T[LABELS])
    np.testing.assert_allclose(attack.inputs, corner.clip(-1, 1), atol=1e-6)
    np.testing.assert_array_equal(attack.targets, 1 - LABELS if targeted else -1)


@pytest.mark.parametrize("steps", [0, 4])
def test_any_layout_range_and_class_count_stays_in_the_ball_and_the_range(session, steps):
    images = np.random.RandomState(0).randint(2, size=(300, 2, 2, 1)).astype(np.float32) * 255
    weights, labels = np.random.RandomState(1).normal(size=(4, 4)), np.arange(300) % 4

    def classifier(x):
        return tf.sin(tf.reshape(x, [-1, 4]) @ np.float32(weights))

    attack = pgd(classifier, images, labels, 8, steps, 5, targeted=True, bounds=(0, 255), seed=0)
    inputs, targets = session.run(attack)
    assert 4 < abs(inputs - images).max() <= 8 and inputs.min() >= 0 and inputs.max() <= 255
    assert set((targets - labels) % 4) == {1, 2, 3}


def test_restarts_keep_each_examples_worst_attack(session):
    def margins(restarts):
        attack = pgd(
            lambda x: x @ WEIGHTS, INPUTS, LABELS, 0.3, 0, 0.1, restarts=restarts, seed=[1, 2]
        )
        return session.run(attack.inputs) @ WEIGHTS @ [1, -1] * (1 - 2 * LABELS)

    gain = margins(1) - margins(5)
    assert gain.min() >= 0 and np.mean(gain > 0) > 0.6


def test_a_fifth_of_training_batches_start_clean_and_none_in_evaluation(session):
    attacker = PGDAttacker(0.1, 0, 0.1)
    both = [attacker(lambda x: x @ WEIGHTS, INPUTS, LABELS, mode).inputs for mode in (True, False)]
    clean = np.mean([(session.run(both) == INPUTS).all((1, 2)) for _ in range(500)], 0)
    assert clean[0] == pytest.approx(0.2, abs=0.08) and clean[1] == 0


def test_pixel_units_are_scaled_and_a_step_size_is_never_raised(session):
    scaled = session.run(scale_pixels(np.uint8([0, 51, 255])))
    assert scaled.tolist() == [-1, pytest.approx(-0.6), 1]
    assert PGDAttacker.for_pixels() == PGDAttacker(16 * 2 / 255, 30, 2 / 255)
    assert PGDAttacker.for_pixels(16, 4).step_size == pytest.approx(4 * 2 / 255)
    assert PGDAttacker.for_pixels(16, 4, 0.5).step_size == pytest.approx(1 / 255)
    assert PGDAttacker.for_pixels(16, 0).steps == 0


def test_the_loss_decay_scale_and_metrics_match_a_hand_calculation(session):
    kernel, bias = tf.Variable(WEIGHTS, name="kernel"), tf.Variable([1.0, 0.0], name="bias")

    def build(attacker, **options):
        return adversarial_loss(lambda x, _: x @ kernel + bias, INPUTS, LABELS, attacker, **options)

    plain, still = build(NoOpAttacker(), summaries=True), build(PGDAttacker(0.0, 3, 0.1))
    scaled = build(NoOpAttacker(), loss_scale=8.0)
    assert build(NoOpAttacker(), is_training=False).extra.cost is None
    assert len(tf.get_collection(tf.GraphKeys.SUMMARIES)) == 5
    initialise(session)
    logits = INPUTS @ WEIGHTS + [1, 0]
    log_probs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    expected = -((0.9 * np.eye(2)[LABELS] + 0.05) * log_probs).sum(1)
    loss, extra = session.run(plain)
    np.testing.assert_allclose(loss, expected, rtol=1e-5)
    assert extra.cost == pytest.approx(expected.mean() + 1e-4 * (WEIGHTS**2).sum() / 2, rel=1e-6)
    error = np.mean(logits.argmax(1) != LABELS)
    assert extra.metrics["top1_error"] == pytest.approx(error) and not extra.metrics["top5_error"]
    assert (extra.attack.targets == -1).all()
    assert session.run(still.extra.metrics["attack_success"]) == pytest.approx(error)
    slopes = session.run([tf.gradients(x.extra.cost, kernel)[0] for x in (plain, still, scaled)])
    np.testing.assert_allclose(slopes[1:], [slopes[0], 8 * slopes[0]], rtol=1e-5)


def test_the_attack_leaves_batch_norm_alone_and_passes_no_gradient(session):
    norm, inputs = BatchNorm(), tf.constant(INPUTS)

    def network(x, is_training):
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, is_training)
        return norm(x, is_training) @ WEIGHTS

    _, extra = adversarial_loss(network, inputs, LABELS, PGDAttacker(0.3, 3, 0.1))
    assert tf.get_collection(tf.GraphKeys.UPDATE_OPS)[0] is True
    assert tf.gradients(extra.cost, inputs) == [None]
    initialise(session)
    before = session.run(norm.variables)
    session.run(extra.attack)
    np.testing.assert_equal(session.run(norm.variables), before)
