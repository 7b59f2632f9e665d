"""From logged transitions to a small MDP and a plan (Biza, Platt, van de Meent and Wong, 2021)."""

import lazy_loader

# The stub beside this file lists the public names.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
