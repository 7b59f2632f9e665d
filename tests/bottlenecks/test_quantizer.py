"""Losses and codebook updates, as builders and inside the module."""

import numpy as np
import pytest
import sonnet as snt
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose, assert_array_equal

from rltk import bottlenecks as bn
from tests.support import initialise

KEY = [1, 2]
LINE = np.array([[0.0], [10.0]])
BATCH = np.array([[1.0], [3.0]])


def updated(x, codebook, counts=None, **options):
    counts = np.ones(codebook.shape[:-1]) if counts is None else counts
    one_hot = bn.nearest_code(x, codebook).one_hot
    return bn.ema_codebook(x, one_hot, codebook, counts, codebook, **options)


def test_loss_values_and_gradients():
    x, codebook = tf.constant([[0.6, 0.2]]), tf.constant([[0.0, 0], [1, 0], [0, 2]])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, codebook])
        quantized = bn.nearest_code(x, codebook).quantized
        loss, extra = bn.quantization_loss(x, quantized)
        fixed = bn.quantization_loss(x, quantized, train_codebook=False).loss
        output = bn.straight_through(x, quantized)
    assert_allclose([*extra, loss, fixed], [[0.1], [0.1], [0.125], [0.025]], rtol=1e-6)
    assert_allclose(tape.gradient(loss, x), [[-0.1, 0.05]], rtol=1e-6)
    assert_allclose(tape.gradient(loss, codebook), [[0, 0], [0.4, -0.2], [0, 0]], rtol=1e-6)
    assert tape.gradient([fixed, output], codebook) is None
    assert_array_equal(output, [[1, 0]])
    assert_array_equal(tape.batch_jacobian(output, x, experimental_use_pfor=False), [np.eye(2)])
    assert_array_equal(bn.quantization_loss(codebook, codebook).loss, [0, 0, 0])


def test_perplexity_counts_the_codes_in_use():
    assert_allclose(bn.code_perplexity(np.eye(4)[[[0, 0], [1, 0], [3, 0]]]), [3, 1])


def test_moving_average_worked_example():
    codebook, counts, sums = updated(BATCH, LINE, decay=0.9)
    assert_allclose(counts, [1.1, 0.9])
    assert_allclose(sums, [[0.4], [9]])
    assert_allclose(codebook, [[0.363637], [9.999989]], atol=1e-6)


def test_smoothing_keeps_each_blocks_total_count():
    rng = np.random.default_rng(0)
    x, codebook = rng.normal(size=(7, 2, 5)), rng.normal(size=(2, 3, 5))
    new = updated(x, codebook, rng.uniform(5, 9, (2, 3)), decay=0.9, epsilon=0.01)
    assert_allclose(np.sum(new.sums / new.codebook, 1)[:, 0], np.sum(new.counts, 1))


def test_no_decay_is_a_step_of_k_means_and_soft_shares_count_as_they_are():
    assert_allclose(updated(BATCH, LINE, decay=0, epsilon=0).codebook, [[2], [10]])
    shares = [[0.75, 0.25], [0.25, 0.75]]
    new = bn.ema_codebook(BATCH, shares, LINE, [1, 1], LINE, decay=0)
    assert_allclose(new.codebook, [[1.5], [2.5]])


def test_only_dead_codes_restart_and_on_their_own_block():
    x, codebook = np.array([[[1.0], [-1]], [[2], [-2]]]), np.full((2, 3, 1), 9.0)
    counts = np.array([[3, 0, 3], [0.0, 3, 6]])
    new = bn.restart_dead_codes(x, codebook, counts, codebook * counts[..., None], seed=KEY)
    codes = new.codebook.numpy()[..., 0]
    assert codes[0, 1] in (1, 2) and codes[1, 0] in (-1, -2) and np.sum(codes == 9) == 4
    assert_array_equal(new.counts, [[3, 2, 3], [3, 3, 6]])
    assert_allclose(new.sums / new.counts[..., None], new.codebook)


def test_a_starting_codebook_takes_every_distinct_row_before_any_twice():
    data = np.repeat(np.arange(4.0), [97, 1, 1, 1])[:, None]
    for spread in (False, True):
        codes = bn.start_codebook(data, 6, spread=spread, seed=KEY).numpy()[:, 0]
        assert sorted(codes[:4]) == [0, 1, 2, 3] and set(codes[4:]) <= {0, 1, 2, 3}


def test_values_and_gradients_match_sonnet():
    x = tf.constant(np.random.default_rng(0).normal(size=(6, 5, 4)), tf.float32)
    peer, ours = snt.nets.VectorQuantizer(4, 7, 0.25), bn.Quantizer(7, decay=None)
    ours(x, False)
    ours.assign(tf.transpose(peer.embeddings)[None])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        theirs, own = peer(x, True), ours(x, True)
        their_total = theirs["loss"] + tf.reduce_mean(theirs["quantize"] ** 3)
        own_total = tf.reduce_mean(own.loss) + tf.reduce_mean(own.quantized**3)
    pairs = [
        (own.index[..., 0], theirs["encoding_indices"]),
        (own.quantized, theirs["quantize"]),
        (own.perplexity, theirs["perplexity"]),
        (own_total, their_total),
        (tape.gradient(own_total, x), tape.gradient(their_total, x)),
        (
            tf.transpose(tape.gradient(own_total, ours.codebook)[0]),
            tf.convert_to_tensor(tape.gradient(their_total, peer.embeddings)),
        ),
    ]
    for actual, expected in pairs:
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-7)


def test_the_codebook_moves_only_by_its_update_and_after_it_is_read(session):
    quantizer = bn.Quantizer(2, decay=0.5, epsilon=0, commitment_cost=1)
    quantizer(BATCH, False)
    assert tf.get_collection(tf.GraphKeys.UPDATE_OPS) == tf.trainable_variables() == []
    output = quantizer(BATCH, True)
    assert tf.get_collection(tf.GraphKeys.UPDATE_OPS) == [output.update]
    initialise(session)
    assert_array_equal(*session.run([quantizer.codebook, quantizer.sums]))
    session.run(quantizer.assign(LINE[None]))
    session.run(output.loss)
    assert_array_equal(session.run(quantizer.codebook)[0], LINE)
    values = session.run(output)
    assert (values.quantized.tolist(), values.loss.mean()) == ([[0], [0]], 5)
    assert_allclose(session.run(quantizer.codebook)[0], [[4 / 3], [10]])


@pytest.mark.parametrize("restart_below", [0, 0.03])
def test_a_collapsed_codebook_stays_finite_or_restarts(session, restart_below):
    x = np.linspace(0, 1, 16)[:, None]
    quantizer = bn.Quantizer(4, decay=0.9, restart_below=restart_below)
    output = quantizer(x, True)
    initialise(session)
    session.run(quantizer.assign([[[0.0], [10], [20], [30]]]))
    for _ in range(1000):
        perplexity = session.run(output).perplexity
    codes = session.run(quantizer.codebook).ravel()
    if restart_below:
        assert perplexity > 3.5 and np.all((codes > 0) & (codes < 1))
    else:
        assert perplexity == 1
        assert_allclose(codes, [0.5, 10, 20, 30], rtol=0.011)


def test_each_stage_quantises_what_the_last_one_left():
    quantizer, x = bn.Quantizer(2, blocks=2, stages=2), np.array([[11.0, -1.0]])
    quantizer(x, False)
    quantizer.assign(np.array([[0, 10], [0, 20], [1, 9], [5, -1]], float)[..., None])
    output = quantizer(x, False)
    assert_array_equal(output.index, [[1, 0, 0, 1]])
    assert_array_equal(output.quantized, x)
    assert_array_equal(quantizer.decode(output.index), x)


def test_stages_started_from_data_lower_the_error():
    x, errors = np.random.default_rng(0).normal(50, 1, (200, 4)), []
    for stages in (1, 2):
        quantizer = bn.Quantizer(8, blocks=2, stages=stages)
        quantizer.initialize_from(x, KEY)
        errors.append(np.mean((quantizer(x, False).quantized - x) ** 2))
    assert errors[1] < 0.5 * errors[0] < 0.25


@pytest.mark.parametrize("options", [{"num_samples": 1, "temperature": 9.0}, {"top_k": 2}])
def test_random_choices_are_for_training_only(options):
    quantizer, x = bn.Quantizer(2, decay=1.0, **options), np.full((100, 1), 4.9)
    quantizer(x, False)
    quantizer.assign(LINE[None])
    assert np.max(quantizer(x, False).index) == 0
    assert 0.25 < np.mean(quantizer(x, True, KEY).index) < 0.65


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blocks": 3}, "width that 3 blocks divide"),
        ({"num_samples": 5, "top_k": 2}, "`top_k` must be 1 when"),
        ({"decay": None, "restart_below": 0.1}, "`restart_below` must be 0 when"),
        ({"decay": 1.5}, "`decay` must be"),
        ({"stages": 0}, "`stages` must be a whole number"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bn.Quantizer(4, **options)(np.zeros((3, 4)), True)


def test_another_width_is_refused_rather_than_reshaped():
    quantizer = bn.Quantizer(4)
    quantizer(np.zeros((3, 4)), False)
    with pytest.raises(ValueError, match=r"`x` must be of shape .*, 4\], got \[3, 8\]"):
        quantizer(np.zeros((3, 8)), False)


def test_fresh_modules_take_saved_parameters():
    quantizer, mixture = bn.Quantizer(2), bn.GaussianMixture(1)
    with pytest.raises(ValueError, match="no codebook"):
        quantizer.decode([[1]])
    quantizer.assign(np.float32([[[1, 2], [3, 4]]]))
    assert_array_equal(quantizer.decode([[1]]), [[3, 4]])
    mixture.assign(bn.Mixture(np.array([[7.0]]), np.ones((1, 1)), np.ones(1)))
    assert_array_equal(mixture.means, [[7]])
