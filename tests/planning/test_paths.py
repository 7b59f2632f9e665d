import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rltk.planning.paths import Tree


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_keeps_the_paths_that_copying_would_through_clones_and_pruning(seed):
    rng, length, count = np.random.default_rng(seed), 4, 5
    paths, nodes, prunings = [[]] * count, np.zeros(count, np.int32), 0
    tree = Tree.empty(tf.TensorSpec([1]), length, count)
    for _ in range(30):
        sources = np.where(rng.random(count) < 0.2, rng.permutation(count), range(count))
        paths, nodes = [paths[source] for source in sources], nodes[sources]
        moving = (rng.random(count) < 0.2) & [len(path) < length for path in paths]
        actions = rng.integers(1, 99, count, np.int32)
        tree, grown = tree.grow(np.float32(actions[:, None]), 2 * actions, nodes)
        paths = [
            path + [new] * int(is_new)
            for path, new, is_new in zip(paths, actions, moving, strict=True)
        ]
        nodes = np.where(moving, grown, nodes)
        if not tree.has_room():
            tree, nodes = tree.prune(tf.constant(nodes), tf.constant(list(map(len, paths))))
            nodes, prunings = nodes.numpy(), prunings + 1
            padded = np.transpose([path + [0] * (2 * length - len(path)) for path in paths])
            np.testing.assert_array_equal(tree.actions[..., 0], padded)
            np.testing.assert_array_equal(tree.repeats, 2 * padded)
    assert prunings > 3 and any(paths)
