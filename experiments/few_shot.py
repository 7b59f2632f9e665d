"""Train MAML to learn new classes from a few images of each.

Example: python -m experiments.few_shot --data=omniglot/ --invert --logdir=runs/maml
"""

import dataclasses
import sys
from collections.abc import Sequence

import rltk
from rltk.classifiers import FewShotSettings
from rltk.data.labelled import default_classes, load_classes
from rltk.settings import RunSettings, run_command

from . import RECIPES


def _run(run: RunSettings, settings: FewShotSettings) -> None:
    settings = dataclasses.replace(settings, data=settings.data or default_classes())
    data = load_classes(settings.data, settings.image_size)
    test = load_classes(settings.test_data, settings.image_size) if settings.test_data else None
    from rltk.classifiers.few_shot_job import FewShotJob

    rltk.runs.run_job(
        "few_shot", lambda: FewShotJob(data, settings, run.seed, test), run, [settings]
    )


def main(argv: Sequence[str] | None = None) -> int:
    run = RunSettings.with_defaults(steps=1_500, log_every=50, checkpoint_every=500)
    return run_command(_run, [run, FewShotSettings], argv, about=__doc__, recipes=RECIPES)


if __name__ == "__main__":
    sys.exit(main())
