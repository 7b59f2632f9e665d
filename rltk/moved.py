"""Released names that now live in another package. Their first package still serves them."""

import importlib
from typing import Any

_HOMES = {
    "rltk.settings": {
        "rltk.abstraction": "AbstractionSettings CollectionSettings PipelineSettings PlanSettings",
        "rltk.classifiers": "AdversarialSettings ENASSettings FewShotSettings",
        "rltk.clustering": "GMMSettings VQSettings",
        "rltk.painting": "PainterSettings PaintSettings PictureSettings",
        "rltk.planning": "PlaySettings SwarmSettings",
        "rltk.sequences": "CharRNNSettings SeqGANSettings",
    },
    "rltk.training": {
        "rltk.abstraction": "collect_transitions train_abstraction",
        "rltk.envs": "EnvSource GymnasiumAdapter",
        "rltk.graph.sessions": "open_session",
        "rltk.painting": "PaintingEnv paint_file paint_picture train_painter",
        "rltk.runs": "Job StepJob SupervisedJob Totals run_job run_sweep",
    },
}
MOVED = {
    package: {name: home for home, names in homes.items() for name in names.split()}
    for package, homes in _HOMES.items()
}


def load_moved(package: str, name: str) -> Any:
    """What `package.name` gives, for a `name` that the package no longer defines."""
    if name not in MOVED[package]:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(importlib.import_module(MOVED[package][name]), name)
