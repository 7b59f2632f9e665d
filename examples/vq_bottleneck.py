"""An autoencoder learns to send a noisy picture of a cross as a few bits.

    python examples/vq_bottleneck.py --bottleneck=vq
    python examples/vq_bottleneck.py --bottleneck=em

`vq` gives each vector its nearest code (van den Oord et al., 2017). `em` trains on the mean of
several draws from the codes' posterior (Roy et al., 2018). In both, the codebook follows moving
averages of the vectors. The score is the squared error against the pictures without their noise,
for which the best constant guess gets 0.18.
"""

import numpy as np
import tensorflow.compat.v1 as tf
from absl import app, flags

from rltk import bottlenecks

flags.DEFINE_enum("bottleneck", "vq", ["vq", "em"], "How training assigns vectors to codes.")
flags.DEFINE_integer("num_codes", 16, "Codes in each codebook.")
flags.DEFINE_integer("blocks", 4, "Codes that describe one picture.")
flags.DEFINE_integer("updates", 600, "Gradient steps.")
flags.DEFINE_integer("batch_size", 64, "Pictures in an update.")
flags.DEFINE_float("learning_rate", 0.005, "Adam's step size.")
flags.DEFINE_integer("seed", 0, "Seeds the weights, the draws and the pictures.")
FLAGS = flags.FLAGS

SIDE, CODE_SIZE = 8, 4


def draw_crosses(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Flat pictures with one bright row and one bright column: with noise, and without."""
    rows, columns = np.eye(SIDE)[rng.integers(SIDE, size=(2, count))]
    clean = np.maximum(rows[:, :, None], columns[:, None, :]).reshape(count, -1)
    return clean + rng.normal(0, 0.1, clean.shape), clean


def dense(inputs: tf.Tensor, size: int, scope: str) -> tf.Tensor:
    with tf.variable_scope(scope):
        weights = tf.get_variable("w", [inputs.shape[-1], size])
        return inputs @ weights + tf.get_variable("b", [size], initializer=tf.zeros_initializer())


def network(inputs: tf.Tensor, outputs: int, scope: str) -> tf.Tensor:
    with tf.variable_scope(scope, reuse=tf.AUTO_REUSE):
        return dense(tf.nn.relu(dense(inputs, 64, "hidden")), outputs, "output")


def main(_: list[str]) -> None:
    tf.disable_eager_execution()
    tf.set_random_seed(FLAGS.seed)
    rng = np.random.default_rng(FLAGS.seed)

    pictures = tf.placeholder(tf.float32, [None, SIDE * SIDE])
    vectors = network(pictures, FLAGS.blocks * CODE_SIZE, "encoder")
    quantizer = bottlenecks.Quantizer(
        FLAGS.num_codes,
        blocks=FLAGS.blocks,
        num_samples=10 if FLAGS.bottleneck == "em" else None,
        temperature=0.1,
        decay=0.9,
        restart_below=0.03,
    )

    code = quantizer(vectors, is_training=True)
    error = network(code.quantized, SIDE * SIDE, "decoder") - pictures
    loss = tf.reduce_mean(tf.square(error)) + tf.reduce_mean(code.loss)
    # Gradients train the two networks, and `code.update` moves the codebook.
    train_op = tf.group(tf.train.AdamOptimizer(FLAGS.learning_rate).minimize(loss), code.update)

    # Only the indices cross from the encoder to the decoder.
    indices = quantizer(vectors, is_training=False).index
    decoded = network(quantizer.decode(indices), SIDE * SIDE, "decoder")

    held_out, clean = draw_crosses(rng, 1000)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())

        def evaluate() -> float:
            return np.mean(np.square(session.run(decoded, {pictures: held_out}) - clean))

        print(f"Error before training: {evaluate():.4f}")
        for _ in range(FLAGS.updates):
            noisy, _ = draw_crosses(rng, FLAGS.batch_size)
            session.run(train_op, {pictures: noisy})
        print(f"Error after training: {evaluate():.4f}")


if __name__ == "__main__":
    app.run(main)
