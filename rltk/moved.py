"""Released names that now live in another package. Their first package still serves them."""

import importlib
from typing import Any

MOVED = {
    "rltk.settings": {
        "GMMSettings": "rltk.clustering",
        "VQSettings": "rltk.clustering",
        "AdversarialSettings": "rltk.classifiers",
        "ENASSettings": "rltk.classifiers",
        "FewShotSettings": "rltk.classifiers",
        "CharRNNSettings": "rltk.sequences",
        "SeqGANSettings": "rltk.sequences",
        "PlaySettings": "rltk.planning",
        "SwarmSettings": "rltk.planning",
        "AbstractionSettings": "rltk.abstraction",
        "CollectionSettings": "rltk.abstraction",
        "PipelineSettings": "rltk.abstraction",
        "PlanSettings": "rltk.abstraction",
        "PainterSettings": "rltk.painting",
        "PaintSettings": "rltk.painting",
        "PictureSettings": "rltk.painting",
    },
    "rltk.training": {
        "collect_transitions": "rltk.abstraction",
        "train_abstraction": "rltk.abstraction",
        "PaintingEnv": "rltk.painting",
        "paint_file": "rltk.painting",
        "paint_picture": "rltk.painting",
        "train_painter": "rltk.painting",
        "EnvSource": "rltk.envs",
        "GymnasiumAdapter": "rltk.envs",
        "Job": "rltk.runs",
        "StepJob": "rltk.runs",
        "SupervisedJob": "rltk.runs",
        "Totals": "rltk.runs",
        "run_job": "rltk.runs",
        "run_sweep": "rltk.runs",
        "open_session": "rltk.graph",
    },
}


def load_moved(package: str, name: str) -> Any:
    """What `package.name` gives, for a `name` that the package no longer defines."""
    if name not in MOVED[package]:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(importlib.import_module(MOVED[package][name]), name)
