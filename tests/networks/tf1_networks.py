"""Networks as TF1 code writes them, which flags can name as `tests.networks.tf1_networks:name`."""

import keras
import tensorflow.compat.v1 as tf
import tf_keras
from tf_keras import layers

PENALTY = 0.25


def penalty(_):
    return tf.constant(PENALTY)


def batch_norm(observation, num_outputs, is_training):
    hidden = tf.layers.dense(observation, 64)
    hidden = tf.nn.relu(tf.layers.batch_normalization(hidden, training=is_training))
    return tf.layers.dense(tf.layers.dense(hidden, 64, tf.nn.relu), num_outputs)


# Each of the next five has batch norm, dropout and one regulariser.


def tf_layers(observation, num_outputs, training):
    hidden = tf.layers.dense(observation, 16, kernel_regularizer=penalty)
    hidden = tf.layers.batch_normalization(hidden, training=training)
    return tf.layers.dense(tf.layers.dropout(hidden, 0.5, training=training), num_outputs)


def _stack(num_outputs, **first):
    return [
        layers.Dense(16, kernel_regularizer=penalty, **first),
        layers.BatchNormalization(),
        layers.Dropout(0.5),
        layers.Dense(num_outputs),
    ]


def sequential(observation, num_outputs):
    return tf_keras.Sequential(_stack(num_outputs))(observation)


def shaped_sequential(observation, num_outputs):
    return tf_keras.Sequential(_stack(num_outputs, input_shape=observation.shape[1:]))(observation)


def functional(observation, num_outputs):
    hidden = inputs = tf_keras.Input(observation.shape[1:])
    for layer in _stack(num_outputs):
        hidden = 2 * layer(hidden)
    return tf_keras.Model(inputs, hidden)(observation)


class Subclass(tf_keras.Model):
    def __init__(self, num_outputs):
        super().__init__()
        self.stack = _stack(num_outputs)

    def call(self, hidden):
        for layer in self.stack:
            hidden = layer(hidden)
        return hidden


def rnn_cell(observation, num_outputs, is_training):
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(8), tf.nn.rnn_cell.GRUCell(8)])
    cell = tf.nn.rnn_cell.DropoutWrapper(cell, output_keep_prob=0.5 if is_training else 1.0)
    outputs, _ = tf.nn.dynamic_rnn(cell, observation[:, :, None], dtype=tf.float32)
    return tf.layers.dense(outputs[:, -1], num_outputs)


def keras_3(observation, num_outputs):
    return keras.Sequential([keras.layers.Dense(num_outputs)])(observation)


def named_keras_3(observation, num_outputs):
    return keras.layers.Dense(num_outputs, name="output")(observation)


class Keras3Subclass(keras.Model):
    def __init__(self, num_outputs):
        super().__init__()
        self.dense = keras.layers.Dense(num_outputs)

    def call(self, observation):
        return self.dense(observation)
