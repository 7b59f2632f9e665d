"""Whether a saved policy was made for an environment's spaces."""

import hashlib
import json
from typing import Any

import numpy as np
from gymnasium import spaces

from rltk.envs.faults import integer_bounds
from rltk.envs.reading import Arrays
from rltk.envs.spaces import EnvSpec, space_parts, tensor_specs
from rltk.errors import UserError, warn
from rltk.graph.nests import name_leaves


def describe_spaces(spec: EnvSpec) -> str:
    """JSON for `require_same_spaces`: each part's names, and its bounds or their digest."""
    return json.dumps(_description(spec))


def require_same_spaces(recorded: str | bytes, spec: EnvSpec) -> None:
    """Raises `UserError` unless `spec` has the `recorded` spaces, whose shapes are known to agree.

    Other bounds on a Box of observations draw only a warning, since testing on them can be the aim.
    """
    theirs = json.loads(recorded)
    for role, parts in _description(spec).items():
        for own, their in zip(parts, theirs[role], strict=True):
            if own["bounds"] == their["bounds"]:
                continue
            difference = f"was made for {role}s in {their['name']}, and these are in {own['name']}"
            if role == "action" or not (own["is_box"] and their["is_box"]):
                raise UserError(f"the policy does not fit the environment: it {difference}")
            warn(f"the policy {difference}")


class ActionGuard:
    """Keeps the actions of a policy inside `space`, where nothing says what it was made for."""

    def __init__(self, space: spaces.Space) -> None:
        self._parts = [(part, *_bounds(part)) for part in space_parts(space)]
        self._has_warned = False

    def __call__(self, action: Arrays) -> Arrays:
        """`action`, clipped to a Box with a warning. One outside a discrete space is refused."""
        kept = []
        for values, (space, low, high) in zip(action, self._parts, strict=True):
            outside = (values < low) | (values > high)
            if outside.any():
                chose = f"chose the action {values[outside][0]!s}, which is outside {space}"
                if not isinstance(space, spaces.Box):
                    raise UserError(f"the policy does not fit the environment: it {chose}")
                if not self._has_warned:
                    warn(f"the policy {chose}; it may be made for other bounds, and is clipped")
                values, self._has_warned = np.clip(values, low, high).astype(values.dtype), True
            kept.append(values)
        return kept


def _description(spec: EnvSpec) -> dict[str, list[dict[str, Any]]]:
    def describe(tensor: str, part: Any) -> dict[str, Any]:
        # Adding 0 turns -0.0 into 0.0.
        bounds = np.array(_bounds(part), "<f8") + 0.0
        digest = hashlib.sha256(bounds.tobytes()).hexdigest()[:16]
        name = " ".join(str(part).split())
        found = {
            "tensor": tensor,
            "name": name,
            "is_box": isinstance(part, spaces.Box),
            "bounds": digest,
        }
        return found if found["is_box"] else found | {"range": bounds.astype(int).tolist()}

    roles = {"observation": spec.observation_space, "action": spec.action_space}
    return {
        role: list(map(describe, name_leaves(role, tensor_specs(space)), space_parts(space)))
        for role, space in roles.items()
    }


def _bounds(part: Any) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest values, at the precision that policies have."""
    if not isinstance(part, spaces.Box):
        return integer_bounds(part)
    if part.dtype.kind != "f":
        return part.low, part.high
    largest = np.finfo(np.float32).max
    low, high = (np.clip(x.astype(float), -largest, largest) for x in (part.low, part.high))
    return low.astype(np.float32), high.astype(np.float32)
