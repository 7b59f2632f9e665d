"""Any job in a run folder: the one loop, its checkpoints, and sweeps."""

import lazy_loader

from rltk.settings.startup import tune_tensorflow

tune_tensorflow()

# The stub beside this file lists the public names. They load on first use, so that a sweep leaves
# TensorFlow to its trials.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
