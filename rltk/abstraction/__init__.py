"""From logged transitions to a small MDP and a plan (Biza, Platt, van de Meent and Wong, 2021)."""

import sys

import lazy_loader

if "tensorflow" in sys.modules:
    # The importer may build Sonnet modules in a v1 graph before it uses any name from here.
    import rltk.graph  # noqa: F401

# The stub beside this file lists the public names. They load on first use, so that `--help` needs
# no TensorFlow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
