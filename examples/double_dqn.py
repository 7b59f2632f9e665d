"""Double DQN (van Hasselt, Guez and Silver, 2016) learns to cross a slippery frozen lake.

    python examples/double_dqn.py

The return is 1 at the goal and 0 in a hole. The best policy arrives in time about 74% of the time.
"""

import gymnasium
import numpy as np
import tensorflow.compat.v1 as tf
from absl import app, flags

from rltk import graph, losses, replay, sampling

flags.DEFINE_integer("updates", 1000, "Gradient steps, each after one step of every environment.")
flags.DEFINE_integer("num_envs", 32, "Environments that run side by side.")
flags.DEFINE_integer("target_period", 10, "Updates between copies to the target network.")
flags.DEFINE_integer("replay_size", 50_000, "Transitions that replay keeps.")
flags.DEFINE_integer("batch_size", 256, "Transitions in an update.")
flags.DEFINE_float("epsilon", 0.5, "The probability of a random action while training.")
flags.DEFINE_float("discount", 0.98, "Gamma.")
flags.DEFINE_float("learning_rate", 0.01, "Adam's first step size. It falls to 0.")
flags.DEFINE_integer("seed", 0, "Seeds the weights, the draws and the environments.")
FLAGS = flags.FLAGS

NUM_STATES, NUM_ACTIONS = 16, 4


def q_network(states: tf.Tensor, scope: str) -> tf.Tensor:
    with tf.variable_scope(scope, reuse=tf.AUTO_REUSE):
        features = tf.one_hot(states, NUM_STATES)
        hidden = tf.nn.relu(features @ tf.get_variable("hidden", [NUM_STATES, 32]))
        return hidden @ tf.get_variable("output", [32, NUM_ACTIONS])


def evaluate(session: tf.Session, states: tf.Tensor, actions: tf.Tensor) -> float:
    """The mean return of 100 episodes."""
    envs = gymnasium.make_vec("FrozenLake-v1", 100)
    state, _ = envs.reset(seed=FLAGS.seed + FLAGS.num_envs)
    total, playing = 0.0, np.ones(envs.num_envs, bool)
    while playing.any():
        state, reward, terminated, truncated, _ = envs.step(session.run(actions, {states: state}))
        total += reward[playing].sum()
        playing &= ~(terminated | truncated)
    return total / envs.num_envs


def main(_: list[str]) -> None:
    tf.disable_eager_execution()
    tf.set_random_seed(FLAGS.seed)

    states, actions, next_states = (tf.placeholder(tf.int32, [None]) for _ in range(3))
    rewards, discounts = (tf.placeholder(tf.float32, [None]) for _ in range(2))
    q = q_network(states, "online")
    explore, exploit = sampling.epsilon_greedy(q, FLAGS.epsilon), sampling.greedy(q)

    # Replay holds one stream here, so the batch goes in as a block of [steps, 1].
    transition = (states, actions, rewards, discounts, next_states)
    memory = replay.Replay([tf.TensorSpec([], x.dtype) for x in transition], FLAGS.replay_size)
    remember = memory.add([x[:, None] for x in transition])
    s, a, r, gamma, next_s = memory.sample(FLAGS.batch_size, graph.as_key(FLAGS.seed))

    # The target network's variables stay out of the trainable ones, so no optimiser can move them.
    with graph.freeze_collection(tf.GraphKeys.TRAINABLE_VARIABLES):
        target_q = q_network(next_s, "target")
    sync = graph.update_target(graph.scope_variables("target"), graph.scope_variables("online"))
    loss, _ = losses.double_q_learning(
        q_network(s, "online"), a, r, gamma, target_q, next_q_selector=q_network(next_s, "online")
    )
    global_step = tf.train.get_or_create_global_step()
    learning_rate = graph.schedule(global_step, [(0, FLAGS.learning_rate), (FLAGS.updates, 0)])
    train_op = tf.train.AdamOptimizer(learning_rate).minimize(tf.reduce_mean(loss), global_step)

    envs = gymnasium.make_vec("FrozenLake-v1", FLAGS.num_envs)
    state, _ = envs.reset(seed=FLAGS.seed)
    valid = np.ones(FLAGS.num_envs, bool)
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        print(f"Return before training: {evaluate(session, states, exploit):.2f}")
        for update in range(FLAGS.updates):
            action = session.run(explore, {states: state})
            next_state, reward, terminated, truncated, _ = envs.step(action)
            step = {states: state, actions: action, rewards: reward, next_states: next_state}
            # A time limit is no terminal state, so a truncated step still bootstraps.
            step[discounts] = FLAGS.discount * ~terminated
            session.run(remember, {key: value[valid] for key, value in step.items()})
            # Gymnasium spends the step after an episode's end on the reset.
            state, valid = next_state, ~(terminated | truncated)
            if update % FLAGS.target_period == 0:
                session.run(sync)
            session.run(train_op)
        print(f"Return after training: {evaluate(session, states, exploit):.2f}")


if __name__ == "__main__":
    app.run(main)
