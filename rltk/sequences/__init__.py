"""Generators of token sequences, which all share one decoding loop. Tokens are `[B, L]`."""

import sys

import lazy_loader

if "tensorflow" in sys.modules:
    # The importer may build Sonnet modules in a v1 graph before it uses any name from here.
    import rltk.graph  # noqa: F401

# The stub beside this file lists the public names. They load on first use, so that `--help` needs
# no TensorFlow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
