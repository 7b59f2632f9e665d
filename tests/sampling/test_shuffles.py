import numpy as np
import pytest
from scipy import stats

from rltk.sampling.shuffles import shuffled_indices


@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_each_row_is_an_order_of_all_the_indices(count):
    orders = shuffled_indices(count, 3, [0, count]).numpy()
    np.testing.assert_array_equal(np.sort(orders), np.tile(np.arange(count), (3, 1)))


def test_all_orders_are_equally_likely():
    _, counts = np.unique(shuffled_indices(4, 24_000, [1, 2]), axis=0, return_counts=True)
    assert len(counts) == 24 and stats.chisquare(counts).pvalue > 0.01


def test_neighbours_share_a_minibatch_only_by_chance():
    minibatch = np.argsort(shuffled_indices(1024, 100, [3, 4])) // 256
    for gap in (1, 8, 512):
        together = np.mean(minibatch[:, gap:] == minibatch[:, :-gap])
        assert together == pytest.approx(255 / 1023, abs=0.007)
