"""Statistics across runs."""

import math

import numpy as np
import pytest

from rltk.reports.estimates import Estimator, summarise_curves


def counts_and_values(curves, **options):
    summary = summarise_curves(curves, Estimator(), **options)
    return {step: point[:2] for step, point in summary.items()}


@pytest.mark.parametrize(("statistic", "value"), [("mean", 16), ("median", 3.5), ("iqm", 4.25)])
def test_statistics(statistic, value):
    estimate = Estimator(statistic)([100, 0, 1, 2, 3, 4, 8, 10, math.nan])
    assert estimate[:2] == (8, value)
    assert estimate.low < value < estimate.high


def test_the_interval_of_a_large_sample_is_the_normal_one():
    sample = np.random.default_rng(0).normal(size=400)
    _, value, low, high = Estimator()(sample)
    np.testing.assert_allclose([value - low, high - value], 1.96 * sample.std() / 20, rtol=0.08)


def test_the_interval_follows_the_seed_and_not_the_order():
    sample = np.random.default_rng(0).normal(size=9)
    assert Estimator()(sample) == Estimator()(sample[::-1]) != Estimator(seed=1)(sample)


def test_an_interval_needs_two_runs():
    assert Estimator()([]) == (0, None, None, None)
    assert Estimator()([3]) == (1, 3, None, None)
    assert Estimator()([3, 5]) == (2, 4, 3, 5)
    assert Estimator(confidence=0)([3, 5]) == (2, 4, None, None)


def test_runs_are_interpolated_but_never_extrapolated():
    curves = [{0: 0, 20: 20, 40: 40}, {10: 100, 30: 200}, {}]
    expected = {0: (1, 0), 10: (2, 55), 20: (2, 85), 30: (2, 115), 40: (1, 40)}
    assert counts_and_values(curves) == expected


def test_an_infinite_value_leaves_a_gap():
    curves = [{0: 2, 20: math.inf, 40: 4}, {0: 0, 10: 0, 40: 0}]
    assert counts_and_values(curves) == {0: (2, 1), 10: (1, 0), 20: (1, 0), 40: (2, 2)}


def test_smoothing_looks_back_over_steps():
    curves = [{10: 2, 20: 4, 30: math.nan, 35: 8, 100: 1}]
    expected = {10: (1, 2), 20: (1, 3), 30: (0, None), 35: (1, 6), 100: (1, 1)}
    assert counts_and_values(curves, smooth_steps=20) == expected


def test_thinning_keeps_both_ends():
    curves = [{step: 2 * step for step in range(101)}]
    assert counts_and_values(curves, max_points=3) == {0: (1, 0), 50: (1, 100), 100: (1, 200)}
