"""What a file of transitions calls each part of one."""

from typing import Any

from rltk.graph import Transition
from rltk.graph.nests import name_leaves


def column_names(transition: Transition) -> dict[str, Any]:
    """The leaves of `transition` under their names in a file. `extras` are not kept."""
    now, then = transition.timestep, transition.next_timestep
    parts = {
        "observation": now.observation,
        "first": now.first,
        "action_mask": now.action_mask,
        "action": transition.action,
        "reward": transition.reward,
        "terminated": transition.terminated,
        "truncated": transition.truncated,
        "next_observation": then.observation,
        "next_action_mask": then.action_mask,
        "info": transition.info,
    }
    named = (name_leaves(name, part) for name, part in parts.items())
    return {name: leaf for part in named for name, leaf in part.items()}
