"""The run that collects or loads transitions, fits an abstraction, plans and evaluates."""

from rltk.training.abstraction.collection import collect_transitions
from rltk.training.abstraction.run import train_abstraction

__all__ = ["collect_transitions", "train_abstraction"]
