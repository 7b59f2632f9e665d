"""Generators of token sequences, which all share one decoding loop. Tokens are `[B, L]`."""

from rltk.sequences.child import OPERATIONS, ChildNetwork
from rltk.sequences.controller import Architectures, Controller, ControllerExtra
from rltk.sequences.decoding import Decoded, TokenModel, decode, sequence_log_probs
from rltk.sequences.recurrent import CharRNN, LSTMGenerator, TokenRNN
from rltk.sequences.rollouts import SequenceDiscriminator, rollout_rewards

__all__ = [
    "OPERATIONS",
    "Architectures",
    "CharRNN",
    "ChildNetwork",
    "Controller",
    "ControllerExtra",
    "Decoded",
    "LSTMGenerator",
    "SequenceDiscriminator",
    "TokenModel",
    "TokenRNN",
    "decode",
    "rollout_rewards",
    "sequence_log_probs",
]
