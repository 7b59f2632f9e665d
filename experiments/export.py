"""Write a run's policy as a SavedModel, a TFLite file or an ONNX file.

Example: python -m experiments.export --logdir=runs/cartpole --output=cartpole.onnx

The result is run in its own runtime first, and must agree with the original.
"""

import sys

import rltk
from rltk.errors import UserError
from rltk.settings import Command, Settings, setting

from ._policies import PolicySettings, chosen_policy


class ExportSettings(Settings):
    """The export."""

    output: str = setting("", "FILE.onnx, FILE.tflite, or a folder for a SavedModel.")


def _run(policy: PolicySettings, settings: ExportSettings) -> None:
    if not settings.output:
        raise UserError("--output must name an .onnx or .tflite file, or a folder")
    with chosen_policy(policy) as source:
        difference = rltk.training.export_run(source, settings.output)
    print(f"Wrote {settings.output}. Its outputs are within {difference:.2g} of the original's.")


main = Command(_run, [PolicySettings, ExportSettings], about=__doc__)

if __name__ == "__main__":
    sys.exit(main())
