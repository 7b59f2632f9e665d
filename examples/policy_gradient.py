"""REINFORCE (Williams, 1992) learns to steer a point to the origin.

    python examples/policy_gradient.py --actions=categorical
    python examples/policy_gradient.py --actions=gaussian

A categorical action is one of four moves. A Gaussian action is a velocity, drawn as
`mean + std * noise`. Each step costs the distance that is left.
"""

import numpy as np
import tensorflow.compat.v1 as tf
from absl import app, flags

from rltk import losses, returns, sampling

flags.DEFINE_enum("actions", "categorical", ["categorical", "gaussian"], "The kind of policy.")
flags.DEFINE_integer("updates", 150, "Gradient steps, each on a new batch of episodes.")
flags.DEFINE_integer("episodes", 64, "Episodes in a batch.")
flags.DEFINE_float("discount", 0.9, "Gamma.")
flags.DEFINE_float("learning_rate", 0.02, "Adam's step size.")
flags.DEFINE_integer("seed", 0, "Seeds the weights, the actions and the task.")
FLAGS = flags.FLAGS

HORIZON, SPEED = 10, 0.2
MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


def dense(inputs: tf.Tensor, size: int, scope: str) -> tf.Tensor:
    with tf.variable_scope(scope):
        weights = tf.get_variable("w", [inputs.shape[-1], size])
        return inputs @ weights + tf.get_variable("b", [size], initializer=tf.zeros_initializer())


def build_policy(positions: tf.Tensor) -> sampling.Categorical | sampling.DiagonalGaussian:
    with tf.variable_scope("policy"):
        hidden = tf.tanh(dense(positions, 32, "hidden"))
        if FLAGS.actions == "categorical":
            return sampling.Categorical(dense(hidden, len(MOVES), "logits"))
        log_std = tf.get_variable("log_std", [2], initializer=tf.zeros_initializer())
        return sampling.DiagonalGaussian(dense(hidden, 2, "mean"), log_std)


def move(position: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The task: the next position and the reward, for a batch of episodes."""
    velocity = MOVES[action] if FLAGS.actions == "categorical" else np.clip(action, -1, 1)
    position = position + SPEED * velocity
    return position, -np.linalg.norm(position, axis=-1)


def main(_: list[str]) -> None:
    tf.disable_eager_execution()
    tf.set_random_seed(FLAGS.seed)
    rng = np.random.default_rng(FLAGS.seed)

    # Sequences are [time, batch, ...].
    positions = tf.placeholder(tf.float32, [None, None, 2])
    policy = build_policy(positions)
    sample = policy.sample()
    actions = tf.placeholder(sample.dtype, sample.shape)
    rewards = tf.placeholder(tf.float32, [None, None])

    discounts = FLAGS.discount * tf.ones_like(rewards)
    to_go = returns.discounted_returns(rewards, discounts, tf.zeros_like(rewards[0]))
    baseline = tf.reduce_mean(to_go, axis=1, keepdims=True)
    loss, _ = losses.policy_gradient(policy, actions, returns.normalize(to_go - baseline))
    train_op = tf.train.AdamOptimizer(FLAGS.learning_rate).minimize(tf.reduce_mean(loss))

    with tf.Session() as session:
        session.run(tf.global_variables_initializer())

        def play(episodes: int) -> dict[tf.Tensor, np.ndarray]:
            position, steps = rng.uniform(-1, 1, (episodes, 2)), []
            for _ in range(HORIZON):
                [action] = session.run(sample, {positions: [position]})
                next_position, reward = move(position, action)
                steps.append({positions: position, actions: action, rewards: reward})
                position = next_position
            return {key: np.stack([step[key] for step in steps]) for key in steps[0]}

        print(f"Return before training: {play(1000)[rewards].sum(0).mean():.2f}")
        for _ in range(FLAGS.updates):
            session.run(train_op, play(FLAGS.episodes))
        print(f"Return after training: {play(1000)[rewards].sum(0).mean():.2f}")


if __name__ == "__main__":
    app.run(main)
