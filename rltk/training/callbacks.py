"""The callbacks that an agent's flags ask for."""

from collections.abc import Mapping

from rltk.errors import UserError
from rltk.runs import Callback, LiveRun
from rltk.runs.callbacks import load_callback
from rltk.settings import ControlSettings, EvaluationSettings
from rltk.settings.values import names_in


class StopAtReturn(Callback):
    """Stops a run once the mean return of a validation reaches `target`."""

    def __init__(self, target: float) -> None:
        self._target = target

    @property
    def name(self) -> str:
        return f"--stop_at_return={self._target:g}"

    def on_evaluation(self, run: LiveRun, scores: Mapping[str, float]) -> None:
        if scores["eval_return_mean"] >= self._target:
            run.stop()


def callbacks_of(control: ControlSettings, driving: EvaluationSettings) -> list[Callback]:
    """Those of `--callback` and `--stop_at_return`."""
    callbacks = [load_callback(reference) for reference in names_in(control.callback)]
    if control.stop_at_return is None:
        return callbacks
    if not driving.eval_every:
        raise UserError("--stop_at_return needs validation, which --eval_every=0 turns off")
    return [*callbacks, StopAtReturn(control.stop_at_return)]
