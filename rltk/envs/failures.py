"""Errors from Gymnasium and from users' environments, as plain messages."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium

from rltk.errors import UserError, describe_failure, missing_extra, warn

_EXTRAS = {"box2d": "box2d", "mujoco": "mujoco", "opencv": "atari", "pygame": "render"}


def explain_env_error(doing: str, error: Exception) -> UserError:
    """The error to report when `error` came while `doing` something with an environment."""
    if isinstance(error, gymnasium.error.DependencyNotInstalled):
        for word, extra in _EXTRAS.items():
            if word in str(error).lower():
                return missing_extra(f"{doing}: it", extra)
    is_plain = isinstance(error, gymnasium.error.Error)
    return UserError(f"{doing}: {error if is_plain else describe_failure(error)}")


@contextlib.contextmanager
def explained(doing: str = "the environment failed") -> Iterator[None]:
    """Reports what an environment raises as one plain message."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise explain_env_error(doing, error) from error


@contextlib.contextmanager
def drawing() -> Iterator[None]:
    """`explained`, for a call of `render`. Without a screen, MuJoCo is told to use EGL."""
    uses_mujoco = "mujoco" in sys.modules
    if (
        uses_mujoco
        and sys.platform == "linux"
        and not {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}
    ):
        os.environ.setdefault("MUJOCO_GL", "egl")
    advice = " (MuJoCo without a screen needs MUJOCO_GL=egl or osmesa, and that library)"
    with explained("cannot draw the environment" + advice * uses_mujoco):
        yield


@contextlib.contextmanager
def filming(path: Path) -> Iterator[None]:
    """Turns any failure to make the film at `path` into a warning, so that no score is lost."""
    try:
        yield
    except Exception as error:
        cause = error if isinstance(error, UserError) else describe_failure(error)
        warn(f"no {path.name}: {cause}")


def explained_method(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`explained` around a method of one argument, at no cost while nothing fails."""

    @functools.wraps(method)
    def call(self: Any, argument: Any) -> Any:
        try:
            return method(self, argument)
        except UserError:
            raise
        except Exception as error:
            raise explain_env_error("the environment failed", error) from error

    return call
