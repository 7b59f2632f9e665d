"""A one-step actor-critic (Sutton and Barto, 2018, section 13.5) learns to balance CartPole.

    python examples/td_actor_critic.py

The critic learns state values by TD(0), and its TD error is the actor's advantage.
"""

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from absl import app, flags

from rltk import graph, losses, sampling

flags.DEFINE_integer("updates", 1000, "Gradient steps, each on one step of every environment.")
flags.DEFINE_integer("num_envs", 128, "Environments that run side by side.")
flags.DEFINE_float("discount", 0.95, "Gamma.")
flags.DEFINE_float("actor_learning_rate", 0.002, "Adam's step size for the policy.")
flags.DEFINE_float("critic_learning_rate", 0.03, "Adam's step size for the values.")
flags.DEFINE_integer("seed", 0, "Seeds the weights, the actions and the environments.")
FLAGS = flags.FLAGS


def dense(inputs: tf.Tensor, size: int, scope: str) -> tf.Tensor:
    with tf.variable_scope(scope):
        weights = tf.get_variable("w", [inputs.shape[-1], size])
        return inputs @ weights + tf.get_variable("b", [size], initializer=tf.zeros_initializer())


def network(states: tf.Tensor, outputs: int, scope: str) -> tf.Tensor:
    with tf.variable_scope(scope, reuse=tf.AUTO_REUSE):
        return dense(tf.nn.relu(dense(states, 64, "hidden")), outputs, "output")


def evaluate(session: tf.Session, states: tf.Tensor, actions: tf.Tensor) -> float:
    """The mean return of 100 episodes."""
    envs = gymnasium.make_vec("CartPole-v1", 100)
    state, _ = envs.reset(seed=FLAGS.seed + 1)
    total, playing = 0.0, np.ones(envs.num_envs, bool)
    while playing.any():
        state, reward, terminated, truncated, _ = envs.step(session.run(actions, {states: state}))
        total += reward[playing].sum()
        playing &= ~(terminated | truncated)
    return total / envs.num_envs


def main(_: list[str]) -> None:
    tf.disable_eager_execution()
    tf.set_random_seed(FLAGS.seed)

    states, next_states = (tf.placeholder(tf.float32, [None, 4]) for _ in range(2))
    rewards, discounts = (tf.placeholder(tf.float32, [None]) for _ in range(2))
    actions = tf.placeholder(tf.int32, [None])

    logits = network(states, 2, "actor")
    sample = sampling.categorical(logits)
    values, next_values = (network(x, 1, "critic")[:, 0] for x in (states, next_states))
    critic_loss, critic = losses.td_learning(values, rewards, discounts, next_values)
    actor_loss, _ = losses.policy_gradient(logits, actions, critic.td_error)

    def minimize(loss: tf.Tensor, scope: str, learning_rate: float) -> tf.Operation:
        variables = graph.scope_variables(scope, collection=tf.GraphKeys.TRAINABLE_VARIABLES)
        optimizer = tf.train.AdamOptimizer(learning_rate)
        return optimizer.minimize(tf.reduce_mean(loss), var_list=variables)

    train_op = tf.group(
        minimize(actor_loss, "actor", FLAGS.actor_learning_rate),
        minimize(critic_loss, "critic", FLAGS.critic_learning_rate),
    )

    envs = gymnasium.make_vec("CartPole-v1", FLAGS.num_envs)
    state, _ = envs.reset(seed=FLAGS.seed)
    valid = np.ones(FLAGS.num_envs, bool)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        print(f"Return before training: {evaluate(session, states, sample):.1f}")
        for _ in range(FLAGS.updates):
            action = session.run(sample, {states: state})
            next_state, reward, terminated, truncated, _ = envs.step(action)
            step = {states: state, actions: action, rewards: reward, next_states: next_state}
            # A time limit is no terminal state, so a truncated step still bootstraps.
            step[discounts] = FLAGS.discount * ~terminated
            session.run(train_op, {key: value[valid] for key, value in step.items()})
            # Gymnasium spends the step after an episode's end on the reset.
            state, valid = next_state, ~(terminated | truncated)
        print(f"Return after training: {evaluate(session, states, sample):.1f}")


if __name__ == "__main__":
    app.run(main)
