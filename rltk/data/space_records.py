"""Gymnasium spaces as JSON values, so that logged data can say what they were made in."""

from typing import Any

import numpy as np
from gymnasium import spaces


def space_as_record(space: Any) -> dict[str, Any]:
    """What `space_from_record` reads back as `space`."""
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "parts": [[k, space_as_record(x)] for k, x in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "parts": list(map(space_as_record, space))}
    if isinstance(space, spaces.Discrete):
        return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"type": "MultiDiscrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
    # A picture's bounds are one number each.
    low, high = (x.flat[0] if (x == x.flat[0]).all() else x for x in (space.low, space.high))
    bounds = {"low": low.tolist(), "high": high.tolist()}
    return {"type": "Box", "shape": list(space.shape), "dtype": space.dtype.name} | bounds


def space_from_record(record: dict[str, Any]) -> spaces.Space:
    """The inverse of `space_as_record`."""
    match record["type"]:
        case "Dict":
            return spaces.Dict([(key, space_from_record(part)) for key, part in record["parts"]])
        case "Tuple":
            return spaces.Tuple(map(space_from_record, record["parts"]))
        case "Discrete":
            return spaces.Discrete(record["n"], start=record["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(record["n"], start=record["start"])
        case "MultiBinary":
            return spaces.MultiBinary(record["n"])
    dtype = np.dtype(record["dtype"])
    low, high = (np.full(record["shape"], record[name], dtype) for name in ("low", "high"))
    return spaces.Box(low, high, dtype=dtype.type)
