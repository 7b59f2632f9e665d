"""Training agents: the drivers, evaluation and export."""

from typing import Any

import lazy_loader

from rltk.moved import MOVED, load_moved
from rltk.settings.startup import tune_tensorflow

tune_tensorflow()

# The stub beside this file lists the public names. They load on first use, so that `--help` needs
# no TensorFlow.
_load, _, _own = lazy_loader.attach_stub(__name__, __file__)
__all__ = [*_own, *MOVED[__name__]]


def __getattr__(name: str) -> Any:
    return load_moved(__name__, name) if name in MOVED[__name__] else _load(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
