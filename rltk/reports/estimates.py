"""Statistics across runs, with bootstrap intervals."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_RESAMPLES = 2_000


def _interquartile_mean(values: np.ndarray) -> np.ndarray:
    count = values.shape[-1]
    return np.sort(values)[..., count // 4 : count - count // 4].mean(-1)


_STATISTICS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "mean": ("Mean", lambda values: values.mean(-1)),
    "median": ("Median", lambda values: np.median(values, -1)),
    "iqm": ("Interquartile mean", _interquartile_mean),
}
STATISTICS = tuple(_STATISTICS)


class Estimate(NamedTuple):
    """A statistic of `n` runs. `value` needs one run and the interval two; else they are `None`."""

    n: int
    value: float | None
    low: float | None
    high: float | None


@dataclasses.dataclass(frozen=True)
class Estimator:
    """One of `STATISTICS`, with a percentile bootstrap interval; `confidence=0` gives none."""

    statistic: str = "mean"
    confidence: float = 0.95
    seed: int = 0

    def __call__(self, values: ArrayLike) -> Estimate:
        """Summarises one number for each run. Those that are not finite do not count."""
        # Sorted, so that the order in which runs are named does not move the interval.
        sample = np.sort(np.asarray(values, float))
        sample = sample[np.isfinite(sample)]
        n, compute = len(sample), _STATISTICS[self.statistic][1]
        if n < 2 or not self.confidence:
            return Estimate(n, float(compute(sample)) if n else None, None, None)
        # The same draws at every step keep resampling noise out of a band's shape.
        draws = np.random.default_rng(self.seed).integers(n, size=(_RESAMPLES, n))
        tail = (1 - self.confidence) / 2
        low, high = np.quantile(compute(sample[draws]), [tail, 1 - tail])
        return Estimate(n, float(compute(sample)), float(low), float(high))

    def __str__(self) -> str:
        name = _STATISTICS[self.statistic][0]
        return f"{name}, {100 * self.confidence:g}% bootstrap interval" if self.confidence else name


def summarise_curves(
    curves: Sequence[Mapping[float, float]],
    estimator: Estimator,
    *,
    smooth_steps: int = 0,
    max_points: int = 500,
) -> dict[float, Estimate]:
    """Estimates across runs, at the steps that any of them logged.

    A run counts only from its first to its last logged step, and is linear in between. It does
    not count between a value that is not finite and its neighbours.

    Args:
        curves: For each run, its values by rising step.
        estimator: What to compute at each step.
        smooth_steps: First replace each value by its run's mean over this many steps up to it.
        max_points: If more steps were logged, an even selection of them is used.
    """
    curves = [curve for curve in curves if curve]
    grid = np.unique([step for curve in curves for step in curve])
    if len(grid) > max_points:
        grid = grid[np.linspace(0, len(grid) - 1, max_points).round().astype(int)]
    aligned = np.empty((len(grid), len(curves)))
    for index, curve in enumerate(curves):
        steps, values = np.array(list(curve.items()), float).T
        values[~np.isfinite(values)] = np.nan
        if smooth_steps:
            values = _trailing_mean(steps, values, smooth_steps)
        aligned[:, index] = np.interp(grid, steps, values, left=np.nan, right=np.nan)
    return {float(step): estimator(values) for step, values in zip(grid, aligned, strict=True)}


def _trailing_mean(steps: np.ndarray, values: np.ndarray, window: int) -> np.ndarray:
    # Not by cumulative sums: one huge loss would round away every later value.
    starts = np.searchsorted(steps, steps - window, side="right")
    smooth = values.copy()
    for end in np.flatnonzero(~np.isnan(values)):
        recent = values[starts[end] : end + 1]
        smooth[end] = recent[~np.isnan(recent)].mean()
    return smooth
