"""Errors from Gymnasium and from users' environments, as plain messages."""

import gymnasium

from rltk.errors import UserError, describe_failure, missing_extra

_EXTRAS = {"box2d": "box2d", "opencv": "atari", "pygame": "render"}


def explain_env_error(doing: str, error: Exception) -> UserError:
    """The error to report when `error` came while `doing` something with an environment."""
    if isinstance(error, gymnasium.error.DependencyNotInstalled):
        for word, extra in _EXTRAS.items():
            if word in str(error).lower():
                return missing_extra(f"{doing}: it", extra)
    is_plain = isinstance(error, gymnasium.error.Error)
    return UserError(f"{doing}: {error if is_plain else describe_failure(error)}")
