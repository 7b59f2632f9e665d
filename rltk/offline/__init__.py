"""Learning from logged data, with no environment: datasets, and training on them."""

import lazy_loader

# The stub beside this file lists the public names. They load on first use, so that `--help` needs
# no TensorFlow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
