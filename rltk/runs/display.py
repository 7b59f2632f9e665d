"""Progress on standard error: a bar on a terminal, and otherwise a line now and then."""

import datetime
import sys
import time
from collections.abc import Mapping

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 10


class Display:
    """Follows a run from `step` to `steps`, showing the latest value of its main `metric`."""

    def __init__(self, step: int, steps: int, metric: str) -> None:
        self._bar = tqdm(total=steps, initial=step, unit="step", disable=None)
        self._steps, self._metric = steps, metric
        self._latest: dict[str, float] = {}
        self._has_printed = False
        self.restart(step)

    def restart(self, step: int) -> None:
        """Measures speed from now on."""
        self._since = step, time.monotonic()

    def advance(self, step: int) -> None:
        """Notes the step reached. The first line comes as soon as the metric has a value."""
        self._bar.update(min(step, self._steps) - self._bar.n)
        steps, seconds = step - self._since[0], time.monotonic() - self._since[1]
        is_first = self._metric in self._latest and not self._has_printed
        if self._bar.disable and steps and (is_first or seconds >= _SECONDS_BETWEEN_LINES):
            speed = steps / max(seconds, 1e-6)
            left = datetime.timedelta(seconds=round(max(self._steps - step, 0) / speed))
            shown = {name: value for name, value in self._latest.items() if name == self._metric}
            parts = [
                describe(shown),
                f"{speed:,.{0 if speed >= 10 else 2}f} steps/s",
                f"{left} left",
            ]
            say(f"step {step:,} of {self._steps:,}: {', '.join(filter(None, parts))}")
            self._has_printed = True
            self.restart(step)

    def show(self, row: Mapping[str, float], scores: Mapping[str, float]) -> None:
        """Takes a row of metrics, and those of its values that are validation `scores`."""
        self._latest |= {x: value for x, value in row.items() if x in (self._metric, *scores)}
        self._bar.set_postfix_str(describe(self._latest))
        if scores and self._bar.disable:
            say(f"step {row['step']:,}: {describe(scores)}")

    def close(self) -> None:
        self._bar.close()


def describe(values: Mapping[str, float]) -> str:
    """Names with rounded values, on one line."""
    return ", ".join(f"{name} {value:.4g}" for name, value in values.items())


def say(text: str) -> None:
    """Prints a line to standard error at once."""
    print(text, file=sys.stderr, flush=True)
