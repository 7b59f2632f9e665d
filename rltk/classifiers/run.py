"""The classifiers in a run folder.

A job is imported only after its data are read, so that a wrong path need not wait for TensorFlow.
"""

import dataclasses
from typing import Any

from rltk import runs
from rltk.classifiers.settings import AdversarialSettings, ENASSettings, FewShotSettings
from rltk.data.labelled import default_classes, load_classes
from rltk.errors import collecting_warnings
from rltk.settings import RunSettings
from rltk.settings.resuming import resumed


@collecting_warnings()
def train_adversarial(run: RunSettings, settings: AdversarialSettings) -> dict[str, Any]:
    """Trains a classifier against PGD (Madry et al., 2018), and attacks it. Returns result.json."""
    run, settings = resumed(run, settings)
    settings = dataclasses.replace(settings, data=settings.data or default_classes())
    data = load_classes(settings.data, settings.image_size)
    from rltk.classifiers.adversarial_job import AdversarialJob

    return runs.run_job(
        "adversarial", lambda: AdversarialJob(data, settings, run.seed), run, [settings]
    )


@collecting_warnings()
def train_enas(run: RunSettings, settings: ENASSettings) -> dict[str, Any]:
    """Searches architectures that share weights (Pham et al., 2018). Returns result.json."""
    run, settings = resumed(run, settings)
    settings = dataclasses.replace(settings, data=settings.data or default_classes())
    data = load_classes(settings.data, settings.image_size)
    from rltk.classifiers.enas_job import ENASJob

    return runs.run_job("enas", lambda: ENASJob(data, settings, run.seed), run, [settings])


@collecting_warnings()
def train_few_shot(run: RunSettings, settings: FewShotSettings) -> dict[str, Any]:
    """Trains MAML (Finn et al., 2017), and scores it on unseen classes. Returns result.json."""
    run, settings = resumed(run, settings)
    settings = dataclasses.replace(settings, data=settings.data or default_classes())
    data = load_classes(settings.data, settings.image_size)
    test = load_classes(settings.test_data, settings.image_size) if settings.test_data else None
    from rltk.classifiers.few_shot_job import FewShotJob

    return runs.run_job(
        "few_shot", lambda: FewShotJob(data, settings, run.seed, test), run, [settings]
    )
