"""Reinforcement learning in TensorFlow 1.x graph style.

Subpackages load on first use, so `import rltk` is instant and changes no global mode.
"""

import importlib
from types import ModuleType

__version__ = "0.2.0.dev0"

__all__ = [
    "abstraction",
    "adversarial",
    "agents",
    "bottlenecks",
    "classifiers",
    "clustering",
    "data",
    "envs",
    "errors",
    "graph",
    "losses",
    "networks",
    "offline",
    "painting",
    "planning",
    "replay",
    "reports",
    "returns",
    "runs",
    "sampling",
    "sequences",
    "settings",
    "swarm",
    "training",
]


def __getattr__(name: str) -> ModuleType:
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
