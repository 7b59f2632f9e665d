"""Measure the memory that the HMM term and its gradients take, beyond the parameters."""

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import abstraction


def peak_bytes(clusters: int, batch_size: int, num_actions: int, latent_size: int = 32) -> int:
    """The most that TensorFlow's allocator holds at once in one step."""
    with tf.Graph().as_default(), tf.Session() as session:
        prior = abstraction.ClusterPrior(clusters, latent_size, num_actions)
        now, then = (tf.random_normal([batch_size, latent_size]) for _ in range(2))
        action, ended = np.arange(batch_size) % num_actions, np.zeros(batch_size, bool)
        score = prior.log_likelihood(now, action, then, ended)
        # Summed, since a result that is fetched or unused would be copied or left out.
        step = [tf.reduce_sum(x) for x in tf.gradients(score, [now, *prior.trainable_variables])]
        session.run(tf.global_variables_initializer())
        trace = tf.RunMetadata()
        options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
        session.run(step, options=options, run_metadata=trace)
    changes = sorted(
        (record.alloc_micros, -record.alloc_bytes)
        for device in trace.step_stats.dev_stats
        for node in device.node_stats
        for memory in node.memory
        for record in memory.allocation_records
    )
    return int(np.cumsum([-change for _, change in changes]).max())


if __name__ == "__main__":
    for count in (4, 9, 16):
        size = peak_bytes(1000, 100, count) / 1e6
        print(f"1,000 clusters, batch 100, {count} actions: {size:.0f} MB")
