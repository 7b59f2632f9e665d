"""Clustering in a run folder: a Gaussian mixture, and a vector-quantised autoencoder."""

import lazy_loader

# The stub beside this file lists the public names. They load on first use, so that `--help` needs
# no TensorFlow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
