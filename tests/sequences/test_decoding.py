import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.graph import update_target
from rltk.graph.fusion import compiled
from rltk.sequences import CharRNN, LSTMGenerator, decode, rollout_rewards
from rltk.sequences.trigram import trigram_bits
from tests.support import initialise

TABLE = np.float32([[0.1, 0.6, 0.3], [0.5, 0.2, 0.3], [0.25, 0.25, 0.5]])
KEY = [1, 2]


def markov(tokens, state):
    return tf.gather(np.log(TABLE), tokens), None


def constant(probabilities):
    rows = np.tile(np.log(np.float32(probabilities)), (len(probabilities), 1))
    return lambda tokens, state: (tf.gather(rows, tokens), None)


def attention(tokens, cache):
    """Each token sees all before it. The cache has GPT-2's rank, with time on axis -2."""
    table = np.random.RandomState(0).normal(size=(5, 5)).astype(np.float32)
    new = tf.gather(table, tokens)
    seen = new if cache is None else tf.concat([cache[:, 0, 0, 0], new], 1)
    count, total = tf.shape(new)[1], tf.shape(seen)[1]
    hidden = tf.range(total) > tf.range(total - count, total)[:, None]
    scores = tf.where_v2(hidden, -np.inf, tf.matmul(new, seen, transpose_b=True) / 5)
    return tf.nn.softmax(scores) @ seen, new[:, None, None, None]


def assert_frequencies(counts, expected):
    total, expected = counts.sum(-1, keepdims=True), np.asarray(expected)
    assert (abs(counts / total - expected) <= 5 * np.sqrt(expected * (1 - expected) / total)).all()


def randomise(session, module):
    initialise(session)
    rng = np.random.RandomState(0)
    session.run([v.assign(rng.normal(size=v.shape.as_list())) for v in module.variables])


def test_a_growing_cache_gives_the_logits_of_the_whole_sequence(session):
    prompt, length = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [])
    drawn = decode(attention, length, prompt=prompt, cache_axis=-2, seed=KEY)
    whole = tf.nn.log_softmax(attention(drawn.tokens, None)[0])
    for given in ([[4]], [[0, 1, 2], [3, 3, 1]]):
        result, logs = session.run([drawn, whole], {prompt: given, length: 6})
        start = len(given[0])
        np.testing.assert_array_equal(result.tokens[:, :start], given)
        expected = np.take_along_axis(logs[:, start - 1 : -1], result.tokens[:, start:, None], 2)
        np.testing.assert_allclose(result.log_probs, expected[..., 0], atol=1e-5)
        assert result.state.shape[-2] == start + 6
        assert session.run(drawn.tokens, {prompt: given, length: 0}).tolist() == given


def test_pairs_follow_a_transition_table(session):
    tokens = session.run(decode(markov, 200, prompt=[[0]] * 50, seed=KEY).tokens)
    counts = np.zeros((3, 3))
    np.add.at(counts, (tokens[:, :-1], tokens[:, 1:]), 1)
    assert_frequencies(counts, TABLE)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"temperature": 0.5}, [0.684932, 0.246575, 0.061644, 0.006849]),
        ({"temperature": 0.0}, [1, 0, 0, 0]),
        ({"top_k": 2}, [0.625, 0.375, 0, 0]),
        ({"top_p": 0.9}, [0.526316, 0.315789, 0.157895, 0]),
        # The temperature comes first: after it, two tokens hold 0.93.
        ({"top_p": 0.9, "temperature": 0.5}, [0.735294, 0.264706, 0, 0]),
    ],
)
def test_one_long_row_has_fresh_noise_at_every_step(session, options, expected):
    model = constant([0.5, 0.3, 0.15, 0.05])
    drawn = decode(model, 1500, start_token=0, batch_size=1, seed=KEY, **options)
    assert len(session.graph.get_operations()) < 1000
    assert_frequencies(np.bincount(session.run(drawn.tokens)[0], minlength=4), expected)


def test_a_stop_token_ends_its_row(session):
    drawn = session.run(decode(markov, 9, start_token=0, batch_size=40, stop_tokens=[2], seed=KEY))
    assert len(set(drawn.lengths)) > 3
    for tokens, log_probs, length in zip(*drawn[:3], strict=True):
        assert 2 not in tokens[: length - 1] and (length == 9 or set(tokens[length - 1 :]) == {2})
        assert (log_probs[:length] < 0).all() and not log_probs[length:].any()


def test_a_prefix_is_kept_for_each_rows_own_length(session):
    prefix, options = [[2, 2, 2], [2, 2, 2]], {"start_token": 0, "batch_size": 2, "temperature": 0}
    whole = decode(markov, 3, prefix=prefix, **options)
    part = decode(constant([0.8, 0.1, 0.1]), 3, prefix=prefix, prefix_length=[0, 2], **options)
    assert session.run(whole.tokens).tolist() == prefix
    assert session.run(part.tokens).tolist() == [[0, 0, 0], [2, 2, 0]]


@pytest.mark.parametrize(
    ("options", "blamed"),
    [
        ({"prompt": [[0]], "start_token": 0}, "prompt"),
        ({}, "prompt"),
        ({"prompt": np.zeros((1, 0), np.int32)}, "prompt"),
        ({"prompt": [[0]], "temperature": -1.0}, "temperature"),
        ({"prompt": [[0]], "prefix_length": 1}, "prefix"),
    ],
)
def test_bad_arguments_are_refused_by_name(session, options, blamed):
    with pytest.raises(ValueError, match=f"decode: `{blamed}`"):
        decode(markov, 3, **options)


def test_a_generators_27_sequences_sum_to_one_and_match_its_draws(session):
    generator = LSTMGenerator(3, 4, 4)
    randomise(session, generator)
    drawn = generator.sample(20_000, 3, seed=KEY)
    assert tf.gradients(drawn.log_probs, generator.variables) == [None] * len(generator.variables)
    every = list(itertools.product(range(3), repeat=3))
    forced, drawn = session.run([generator.log_probs(every), drawn])
    chances, index = np.exp(forced.sum(1)), drawn.tokens @ [9, 3, 1]
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    assert_frequencies(np.bincount(index, minlength=27), chances)
    np.testing.assert_allclose(drawn.log_probs, forced[index], atol=1e-5)

    rewards = tf.constant(np.arange(81).reshape(27, 3), tf.float32)
    losses = generator.likelihood_loss(every), generator.policy_loss(every, rewards)
    expected = -forced.mean(1), -(forced * session.run(rewards)).sum(1)
    np.testing.assert_allclose(session.run(losses), expected, rtol=1e-5)
    assert tf.gradients(losses[1], rewards) == [None]


def test_a_character_model_continues_from_logits_and_a_state(session):
    model, prompt = CharRNN(4, 3, [5, 5]), [[1, 2], [3, 0]]
    logits, state = model(prompt)
    randomise(session, model)
    one_hot = model.generate(logits[:, -1], state, 5, temperature=0.0)
    tokens = tf.argmax(one_hot, -1, output_type=tf.int32)
    forced = tf.argmax(model(tf.concat([prompt, tf.transpose(tokens)], 1))[0], -1)
    one_hot, forced = session.run([one_hot, forced])
    np.testing.assert_array_equal(one_hot, np.eye(4)[forced[:, 1:-1].T])


def test_a_character_models_draws_carry_their_teacher_forced_log_probs(session):
    model = CharRNN(4, 3, [5, 5])
    drawn = decode(model, 4, prompt=[[1, 2], [3, 0]], seed=KEY)
    randomise(session, model)
    logs = tf.nn.log_softmax(model(drawn.tokens)[0])[:, 1:-1]
    forced = tf.gather(logs, drawn.tokens[:, 2:], batch_dims=2)
    np.testing.assert_allclose(*session.run([drawn.log_probs, forced]), atol=1e-5)


def test_padding_repeats_the_last_token_and_changes_no_draw(session):
    options = {"start_token": 0, "batch_size": 5, "seed": KEY}
    plain, padded = session.run([decode(markov, 3, pad_to=x, **options)[:3] for x in (None, 5)])
    assert padded[0].tolist() == plain[0][:, [0, 1, 2, 2, 2]].tolist()
    assert padded[1].tolist() == np.pad(plain[1], [[0, 0], [0, 2]]).tolist()
    assert padded[2].tolist() == [3] * 5
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="from 1 to `pad_to`"):
        session.run(decode(markov, 3, pad_to=2, **options).tokens)


@pytest.mark.parametrize("wrap", [lambda function: function, compiled], ids=["graph", "xla"])
def test_rollout_rewards_have_the_expected_share_of_ones(session, wrap):
    def share(tokens):
        return tf.reduce_mean(tf.cast(tf.equal(tokens, 1), tf.float32), 1)

    tokens = np.int32([[1, 1, 0, 1], [0, 2, 1, 0]])
    roll_out = wrap(lambda x: rollout_rewards(constant([1 / 3] * 3), x, share, 4000, seed=KEY))
    rewards = session.run(roll_out(tf.constant(tokens)))
    expected = ((tokens == 1).cumsum(1) + (4 - np.arange(1, 5)) / 3) / 4
    np.testing.assert_allclose(rewards, expected, atol=0.015)
    assert rewards[:, -1].tolist() == [0.75, 0.25]


def test_a_rollout_that_cannot_draw_has_no_reward_under_xla(session):
    def roll_out(tokens):
        return rollout_rewards(
            constant([np.nan] * 3), tokens, lambda x: tf.ones(tf.shape(x)[:1]), 2, seed=KEY
        )

    assert np.isnan(session.run(compiled(roll_out)(tf.constant([[1, 2]])))).tolist() == [
        [True, False]
    ]


def test_rollouts_carry_the_state_of_a_network_that_really_lags(session):
    generator, lagging = LSTMGenerator(3, 4, 4), LSTMGenerator(3, 4, 4, name="lagging")
    follow = update_target(lagging.variables, generator.variables, 0.2)
    ends_in_one = lambda tokens: tf.cast(tf.equal(tokens[:, -1], 1), tf.float32)  # noqa: E731
    rewards = rollout_rewards(lagging, [[2, 0, 0]], ends_in_one, 5000, seed=KEY)[0, 1]
    chance = tf.exp(lagging.log_probs([[2, 0, 1]])[0, 2])
    gap = lagging.output.w - generator.output.w
    randomise(session, generator)
    session.graph.finalize()
    first = session.run(gap)
    for count in range(1, 7):
        session.run(follow)
        np.testing.assert_allclose(session.run(gap), 0.8**count * first, atol=1e-5)
        assert session.run(rewards) == pytest.approx(session.run(chance), abs=0.035)


def test_the_trigram_is_a_distribution_that_uses_two_tokens_of_context():
    text = np.tile([0, 0, 1, 1], 100)
    assert trigram_bits(text, text, 2, 0.1) < 0.05
    text = np.random.RandomState(0).randint(3, size=40)
    bits = [trigram_bits(text, np.array([1, token]), 4, 0.5) for token in range(4)]
    assert np.exp2(-np.array(bits)).sum() == pytest.approx(1)


def test_logits_without_the_models_state_are_refused(session):
    with pytest.raises(ValueError, match="`state` must be given"):
        decode(LSTMGenerator(3, 2, 2), 2, logits=tf.zeros([1, 3]))
