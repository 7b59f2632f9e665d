"""The callbacks that an agent's flags ask for."""

import inspect
from collections.abc import Mapping

from rltk.errors import UserError, describe_failure
from rltk.runs import Callback, LiveRun
from rltk.settings import AgentSettings, ControlSettings, load_callable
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


def callbacks_of(control: ControlSettings, driving: AgentSettings) -> list[Callback]:
    """Those of `--callback` and `--stop_at_return`."""
    callbacks = [_load(reference) for reference in names_in(control.callback)]
    if control.stop_at_return is None:
        return callbacks
    if not driving.eval_every:
        raise UserError("--stop_at_return needs validation, which --eval_every=0 turns off")
    return [*callbacks, StopAtReturn(control.stop_at_return)]


def _load(reference: str) -> Callback:
    make = load_callable("callback", reference)
    expected = "a subclass of rltk.runs.Callback, or a function that returns a callback"
    try:
        inspect.signature(make).bind()
    except TypeError:
        raise UserError(f"--callback={reference}: expected {expected}, without arguments") from None
    try:
        callback = make()
    except Exception as error:
        raise UserError(f"--callback={reference}: {describe_failure(error)}") from error
    if not isinstance(callback, Callback):
        raise UserError(f"--callback={reference}: expected {expected}, but got {callback!r}")
    return callback
