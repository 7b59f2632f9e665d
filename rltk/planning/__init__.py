"""Planning without learning: Fractal Monte Carlo and Swarm Wave, on any `Simulator`.

The methods are those of Hernández Cerezo and Duran Ballester (2018).
"""

import lazy_loader

# The stub beside this file lists the public names.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
