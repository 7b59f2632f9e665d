"""The types a setting may have, and their spelling as text."""

import ast
import decimal
import itertools
import json
import math
import re
from collections.abc import Callable
from typing import Any

Schedule = float | tuple[tuple[int, float], ...]
"""A constant, or `(step, value)` points joined by straight lines. A repeated step is a jump."""

_TRUTH = {"true": True, "yes": True, "on": True, "t": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "f": False, "0": False}


def _parse_bool(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise ValueError("expected true or false")
    return _TRUTH[text.lower()]


def _parse_int(text: str) -> int:
    try:
        number = decimal.Decimal(text)
    except decimal.InvalidOperation:
        raise ValueError("expected a whole number, such as 100000 or 1e5") from None
    if not number.is_finite() or number != number.to_integral_value():
        raise ValueError("expected a whole number")
    if number.copy_abs() >= 2**62:
        raise ValueError("the number is too large")
    return int(number)


def _parse_float(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise ValueError("expected a number, such as 0.001 or 1e-3") from None
    if not math.isfinite(number):
        raise ValueError("expected a finite number")
    return number


def _items(text: str) -> list[str]:
    text = text.strip("[]() ").removesuffix(",")
    return [item.strip() for item in text.split(",")] if text else []


def _parse_schedule(text: str) -> Schedule:
    if ":" not in text:
        return _parse_float(text)
    pairs = [item.split(":") for item in _items(text)]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("expected a number, or step:value points such as 0:1,10000:0.05")
    points = tuple((_parse_int(step), _parse_float(value)) for step, value in pairs)
    if points[0][0] < 0 or any(a[0] > b[0] for a, b in itertools.pairwise(points)):
        raise ValueError("the steps must rise, from 0 or more")
    return points


def _parse_dict(text: str) -> dict[str, Any]:
    readers: tuple[Callable[[str], Any], ...] = (json.loads, ast.literal_eval)
    for read in readers:
        try:
            value = read(text or "{}")
            json.dumps(value, allow_nan=False)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return value
    raise ValueError('expected a JSON object with finite values, such as {"is_slippery": false}')


_PARSERS: dict[Any, Callable[[str], Any]] = {
    bool: _parse_bool,
    int: _parse_int,
    float: _parse_float,
    float | None: lambda text: None if text.lower() in ("", "none") else _parse_float(text),
    str: str,
    tuple[int, ...]: lambda text: tuple(map(_parse_int, _items(text))),
    tuple[float, ...]: lambda text: tuple(map(_parse_float, _items(text))),
    Schedule: _parse_schedule,
    dict[str, Any]: _parse_dict,
}


def parse_value(kind: Any, text: str) -> Any:
    """Reads `text` as the annotated type `kind`, or raises a `ValueError` that says why not."""
    return _PARSERS[kind](text)


def doubt_about(kind: Any, text: str) -> str:
    """Why `text` may not be the number that its writer meant; empty if there is no doubt."""
    point = r"(?<![\d.])[1-9]\d{0,2}\.000"
    patterns = {
        int: f"{point}$",
        Schedule: rf"{point}\s*:",
        # 64,128 is a likely pair of widths, but 1,280 and 16,064 are not.
        tuple[int, ...]: rf"{point}(?!\d)|(?<!\d)[1-9],\d{{3}}(?!\d)|\d,0\d",
    }
    if kind not in patterns or not re.search(patterns[kind], text):
        return ""
    value = parse_value(kind, text)
    read = " and ".join(map(str, value)) if kind == tuple[int, ...] else format_value(value)
    return f"is read as {read}; write thousands without a separator"


def format_value(value: Any) -> str:
    """The text that `parse_value` reads back as `value`."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple | list):
        return ",".join(
            ":".join(map(str, item)) if isinstance(item, tuple | list) else str(item)
            for item in value
        )
    if isinstance(value, dict):
        return repr(dict(sorted(value.items())))
    return "" if value is None else str(value)


def numbers_in(value: Any) -> list[float]:
    """The numbers that a setting's bounds apply to: for a schedule, its values."""
    items = value if isinstance(value, tuple) else [value]
    return [item[1] if isinstance(item, tuple) else item for item in items if item is not None]


def names_in(text: str) -> list[str]:
    """The names in a comma-separated setting, without blanks or repeats."""
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
