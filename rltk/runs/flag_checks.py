"""What a run's flags may change on resuming, and which of them deserve a warning."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rltk.errors import UserError, warn
from rltk.settings import Schedule, Settings
from rltk.settings.base import value_before
from rltk.settings.values import format_value, parse_value

# Not every rate is a learning rate: a user's `dropout_rate` may well be 0.
_LEARNING_RATE = re.compile(
    r"(.*_)?(lr|(learning|actor|controller|critic|discriminator|inner|policy|value)_rate)"
)


def flag_texts(settings: Sequence[Settings]) -> dict[str, str]:
    """Each setting as text, by name."""
    return {
        field.name: format_value(getattr(group, field.name))
        for group, field in _fields(settings)
        if field.name != "logdir"
    }


def require_same_flags(
    folder: Path, saved: dict[str, str], settings: Sequence[Settings], step: int
) -> None:
    """Refuses settings that would not have led to the run that has reached `step`."""
    changes = []
    for group, field in _fields(settings):
        now = getattr(group, field.name)
        before = saved.get(field.name)
        if before is None:
            before = format_value(parse_value(field.type, format_value(value_before(field))))
        if field.metadata["may_change"] or before == format_value(now):
            continue
        change = f"--{field.name} was {before or 'empty'}, not {format_value(now)}"
        if field.type != Schedule:
            changes.append(change)
        elif not _agree_until(step, parse_value(Schedule, before), now):
            changes.append(f"{change} (a schedule may change only after step {step:,})")
    if changes:
        raise UserError(
            f"the flags do not fit the run in {folder}: {'; '.join(changes)}. Resume it with "
            f"--flagfile={folder / 'flags.cfg'}, or choose another --logdir"
        )


def warn_of_zero_rates(settings: Sequence[Settings], steps: int) -> None:
    """Warns of each learning rate in use that stays at 0 for some of the first `steps` steps."""
    texts = flag_texts(settings)
    for group, field in _fields(settings):
        other, _, wanted = field.metadata["needs"].partition("=")
        is_used = not other or texts[other] in wanted.split("|")
        if field.type in (float, Schedule) and _LEARNING_RATE.fullmatch(field.name) and is_used:
            rate = getattr(group, field.name)
            idle = [x for x in _pieces(steps, rate) if not any(_ends(rate, *x))]
            if idle:
                spans = ", and ".join(f"from step {start:,} to {end:,}" for start, end in idle)
                warn(f"--{field.name} is 0 {spans}, so the weights that it moves do not learn")


def _fields(settings: Sequence[Settings]) -> Iterator[tuple[Settings, dataclasses.Field]]:
    return ((group, field) for group in settings for field in dataclasses.fields(group))


def _points(schedule: Schedule) -> tuple[tuple[int, float], ...]:
    return schedule if isinstance(schedule, tuple) else ((0, schedule),)


def _pieces(end: int, *schedules: Schedule) -> list[tuple[int, int]]:
    """The spans of steps from 0 to `end` over which all `schedules` are straight."""
    corners = {step for schedule in schedules for step, _ in _points(schedule) if step < end}
    return list(itertools.pairwise(sorted({0, end, *corners})))


def _ends(schedule: Schedule, start: int, end: int) -> list[float]:
    """The values at both ends of a straight piece, leaving out any jump there."""
    points = _points(schedule)
    for (left, first), (right, last) in itertools.pairwise(points):
        if left <= start < right:
            shares = [(step - left) / (right - left) for step in (start, end)]
            return [(1 - share) * first + share * last for share in shares]
    return [points[0 if start < points[0][0] else -1][1]] * 2


def _agree_until(step: int, first: Schedule, second: Schedule) -> bool:
    return all(
        math.isclose(one, other, rel_tol=1e-6)
        for piece in _pieces(step, first, second)
        for one, other in zip(_ends(first, *piece), _ends(second, *piece), strict=True)
    )
