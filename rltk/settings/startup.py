"""What has to be settled before TensorFlow is imported."""

import importlib
import logging
import os
import sys

ONEDNN_VARIABLE = "TF_ENABLE_ONEDNN_OPTS"


def choose_kernels(wants_onednn: bool) -> None:
    """Turns oneDNN on or off. Left to itself, TensorFlow turns it on for some processors only."""
    if "tensorflow" in sys.modules:
        return
    if not wants_onednn:
        os.environ.setdefault(ONEDNN_VARIABLE, "0")
        return
    os.environ[ONEDNN_VARIABLE] = "1"
    # It announces oneDNN while it is imported, whatever the log level.
    with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as original:
        os.dup2(nowhere.fileno(), 2)
        try:
            importlib.import_module("tensorflow")
        finally:
            os.dup2(original.fileno(), 2)


def quieten_tensorflow() -> None:
    """Hides TensorFlow's notices, unless the user has set its log level."""
    if "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        # A filter, because TensorFlow resets the level when it is imported.
        logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)
