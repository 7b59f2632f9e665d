"""Released names that now live in `rltk.abstraction`."""

from rltk.abstraction import collect_transitions, train_abstraction

__all__ = ["collect_transitions", "train_abstraction"]
