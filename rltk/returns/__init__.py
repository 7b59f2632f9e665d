"""Builders for multi-step targets.

Sequences are time-major, `[T, B]`. Further axes, such as one for several value heads, may follow
`B` if every argument has them. A discount of 0 ends an episode; a step marked `truncated` ends one
too, but bootstraps from `final_values`.
"""

from rltk.returns.multistep import (
    Advantages,
    discounted_returns,
    discounted_sum,
    generalized_advantages,
    lambda_returns,
    n_step_returns,
)
from rltk.returns.munchausen import MunchausenRewards, munchausen_rewards
from rltk.returns.off_policy import VTraceReturns, retrace, vtrace
from rltk.returns.scaling import (
    clip_rewards,
    normalize,
    rescale_values,
    squash_rewards,
    unscale_values,
)

__all__ = [
    "Advantages",
    "MunchausenRewards",
    "VTraceReturns",
    "clip_rewards",
    "discounted_returns",
    "discounted_sum",
    "generalized_advantages",
    "lambda_returns",
    "munchausen_rewards",
    "n_step_returns",
    "normalize",
    "rescale_values",
    "retrace",
    "squash_rewards",
    "unscale_values",
    "vtrace",
]
