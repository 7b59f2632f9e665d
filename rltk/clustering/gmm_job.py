"""Fitting a Gaussian mixture by EM, as a job."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from rltk import bottlenecks
from rltk.clustering.figures import draw_mixture
from rltk.clustering.gmm_settings import GMMSettings
from rltk.data import Points
from rltk.errors import UserError, warn
from rltk.files import atomic_file, write_text
from rltk.graph import after_running, fold_in, state_variable
from rltk.memory import require_memory
from rltk.runs.supervised import SupervisedJob
from rltk.tables import format_csv

# Short runs tell good starts from bad ones (Biernacki, Celeux and Govaert, 2003).
_TRIAL_STEPS = 10


class GMMJob(SupervisedJob):
    """Runs EM on all the points, in float64, until the log-likelihood settles."""

    products = ("assignments.csv", "fit.png", "mixture.npz")
    curve_metrics = ("log_likelihood",)
    advice = "scale the data down, or raise --min_variance"

    def __init__(self, points: Points, settings: GMMSettings, seed: int) -> None:
        self._points, self._settings = points, settings
        (count, width), components = points.values.shape, settings.components
        require_memory("the fit", 32 * count * (width + components), "use fewer --components")
        if (distinct := _count_distinct(points.values, components)) < components:
            raise UserError(f"--components={components}, but only {distinct} points are different")
        prior = settings.prior_shape, settings.prior_scale
        self._model = bottlenecks.GaussianMixture(
            components, prior=prior, min_variance=settings.min_variance
        )
        self._last_score = state_variable("last_score", dtype=tf.float64)
        self._converged = state_variable("converged", dtype=tf.bool)
        super().__init__(points.values, None, seed)

    def update(self, batch: tf.Tensor, key: tf.Tensor) -> dict[str, tf.Tensor]:
        self._feeds, self._em = {batch: self._points.values}, self._model.em_step(batch)
        self._posterior = self._model(batch)
        score = self._em.log_likelihood
        change = tf.abs(score - self._last_score) / self._points.values.size
        settled = (self.step > 0) & (change <= self._settings.tolerance)
        with tf.control_dependencies([settled]):
            stores = [self._converged.assign(settled).op, self._last_score.assign(score).op]
        self._trial = tf.placeholder(tf.int32, [])
        trial_key = fold_in(self.start_key, self._trial)
        self._start = self._model.initialize_from(batch, trial_key, spread=True)
        mean_score = score / len(self._points.values)
        return after_running([self._em.update, *stores], {"log_likelihood": mean_score})

    def initialize(self) -> None:
        trials = range(self._settings.starts)
        self._start_from(max(trials, key=self._try) if len(trials) > 1 else 0)

    def should_stop(self) -> bool:
        return bool(self.session.run(self._converged))

    def finish(self, folder: Path) -> dict[str, Any]:
        values, names = self._points
        mixture = self.session.run(self._model.mixture)
        shares, scores = self.session.run(self._posterior, self._feeds)
        labels = shares.argmax(1)
        with atomic_file(folder / "mixture.npz") as file:
            np.savez(file, **mixture._asdict(), columns=np.array(names))
        rows = zip(labels, shares.max(1), scores, strict=True)
        header = ["component", "probability", "log_likelihood"]
        write_text(folder / "assignments.csv", format_csv(header, rows))
        draw_mixture(values, names, labels, *mixture, path=folder / "fit.png")
        self._warn_of_doubts(mixture)
        parameters = mixture.means.size + mixture.variances.size + mixture.weights.size - 1
        return {
            "log_likelihood": float(scores.mean()),
            "bic": float(parameters * math.log(len(values)) - 2 * scores.sum()),
            "converged": self.is_done,
            "points": len(values),
        }

    def _start_from(self, trial: int) -> None:
        self.session.run(self._start, self._feeds | {self._trial: trial})

    def _try(self, trial: int) -> float:
        self._start_from(trial)
        for _ in range(_TRIAL_STEPS):
            step = self.session.run(self._em, self._feeds)
        return step.objective

    def _warn_of_doubts(self, mixture: bottlenecks.Mixture) -> None:
        if not self.is_done:
            warn("EM has not converged; a larger --steps goes on from here")
        floored = np.flatnonzero((mixture.variances <= self._settings.min_variance).any(0))
        if len(floored):
            names = ", ".join(self._points.names[column] for column in floored[:10])
            warn(
                f"variances of {names} are at --min_variance; lower it if the units are small, or "
                "use fewer --components or a prior if values repeat"
            )


def _count_distinct(values: np.ndarray, enough: int) -> int:
    """The number of different rows, counted no further than `enough`."""
    seen = set()
    for row in values:
        seen.add(tuple(row))
        if len(seen) == enough:
            break
    return len(seen)
