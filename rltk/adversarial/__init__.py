"""Adversarial examples, and training against them (Madry et al., 2018; Xie et al., 2019)."""

from rltk.adversarial.attacks import Attack, Attacker, NoOpAttacker, PGDAttacker, pgd, scale_pixels
from rltk.adversarial.training import AdversarialExtra, adversarial_loss

__all__ = [
    "AdversarialExtra",
    "Attack",
    "Attacker",
    "NoOpAttacker",
    "PGDAttacker",
    "adversarial_loss",
    "pgd",
    "scale_pixels",
]
