"""Which changes of a schedule a run accepts, and which rates draw a warning."""

import contextlib
import dataclasses
import importlib
from pathlib import Path

import pytest

from rltk.__main__ import COMMANDS
from rltk.errors import UserError, collecting_warnings
from rltk.runs.flag_checks import require_same_flags, warn_of_zero_rates
from rltk.settings import Schedule, Settings, setting
from rltk.settings.values import parse_value


class Rates(Settings):
    """A user's own."""

    learning_rate: Schedule = setting(1.0, "Of the actor.")
    dropout_rate: float = setting(0.0, "Not a learning rate.")
    critic: bool = setting(False, "Whether there is one.")
    critic_lr: float = setting(0.0, "Of the critic.", needs="critic=true")


def rates(text):
    return [Rates(learning_rate=parse_value(Schedule, text))]


def warnings_for(settings, steps=100):
    with collecting_warnings() as found:
        warn_of_zero_rates(settings, steps)
    return found


@pytest.mark.parametrize(
    ("before", "now", "fits"),
    [
        ("1", "100:1,200:0", True),
        ("1", "99:1,200:0", False),
        ("0:1,200:0", "0:1,100:0.5,900:0", True),
        ("0:1,200:0", "0:1,400:0", False),
        ("0:1,100:0", "0:1,100:0,100:1", True),
        ("0:1,100:0", "0:1,50:0.6,100:0", False),
        ("0:1,50:1,50:2", "0:1,50:1,51:2", False),
    ],
)
def test_a_schedule_may_change_only_beyond_the_step_reached(before, now, fits):
    with contextlib.nullcontext() if fits else pytest.raises(UserError, match="after step 100"):
        require_same_flags(Path("run"), {"learning_rate": before}, rates(now), 100)


@pytest.mark.parametrize(
    ("rate", "span"),
    [
        ("0", "0 to 100"),
        ("0:1,60:0", "60 to 100"),
        ("30:0,40:1", "0 to 30"),
        ("0:1,20:1,20:0,30:0,30:1", "20 to 30"),
        ("0:1,100:0", ""),
        ("0:0,10:1,50:0,60:1", ""),
    ],
)
def test_only_a_stretch_at_rate_zero_is_warned_of(rate, span):
    found = [text.partition(",")[0] for text in warnings_for(rates(rate))]
    assert found == [f"--learning_rate is 0 from step {span}"] * bool(span)


def test_a_rate_counts_once_it_is_in_use():
    assert "--critic_lr is 0" in warnings_for([Rates(critic=True)])[0]
    assert not warnings_for([Rates(critic=True)], steps=0)


def test_every_rate_of_every_command_is_watched():
    for name in COMMANDS:
        importlib.import_module(f"experiments.{name}")
    groups, seen = list(Settings.__subclasses__()), 0
    for group in groups:
        groups += group.__subclasses__()
        for field in dataclasses.fields(group):
            if group.__module__.startswith("rltk.") and field.name.endswith("_rate"):
                other, _, wanted = field.metadata["needs"].partition("=")
                needed = {other: wanted.split("|")[0]} if other else {}
                assert (
                    f"--{field.name} is 0" in warnings_for([group(**{field.name: 0}, **needed)])[0]
                )
                seen += 1
    assert seen >= 6
