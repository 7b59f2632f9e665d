"""A program written against any release keeps working."""

import copy
import dataclasses
import importlib
import json
import math
import pickle

import pytest

from experiments import dqn
from rltk.settings import SACSettings
from rltk.settings.base import given_fields
from tests.released.surface import FOLDER, describe, dry_run

RELEASES = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("surface-*.json")}
_BY_POSITION = ("positional_only", "positional_or_keyword", "var_positional")


def broken_calls(then, now):
    """How a call that suited the parameters `then` could fail on the parameters `now`."""
    if then is None:
        return
    if now is None:
        yield "is no longer a function"
        return
    then, now = ({name: rest for name, *rest in map(str.split, part)} for part in (then, now))
    order_then, order_now = (
        [n for n in part if part[n][0] in _BY_POSITION] for part in (then, now)
    )
    if order_now[: len(order_then)] != order_then:
        yield f"took {order_then} by position, and now takes {order_now}"
    for name, (kind, *optional) in then.items():
        if name not in now:
            yield f"lost the parameter {name}"
        elif now[name][0] not in (kind, "positional_or_keyword"):
            yield f"changed how {name} is passed"
        elif optional and "optional" not in now[name]:
            yield f"now requires {name}"
    for name in now.keys() - then.keys():
        if "optional" not in now[name] and not now[name][0].startswith("var_"):
            yield f"now requires {name}"


def broken_settings(then, now):
    for name, old in then.items():
        new = now.get(name)
        if new is None:
            yield f"lost --{name}"
            continue
        for bound, sign in (("minimum", -1), ("above", -1), ("maximum", 1)):
            was, is_now = (math.inf if x[bound] is None else sign * x[bound] for x in (old, new))
            if is_now < was:
                yield f"tightened the {bound} of --{name}"
        if new["choices"] and not (old["choices"] and {*old["choices"]} <= {*new["choices"]}):
            yield f"lost choices of --{name}"
        if old["may_change"] and not new["may_change"]:
            yield f"no longer lets --{name} change on resuming"


def breaks(then, now):
    """Each way in which the description `now` breaks a program written for `then`."""
    if then["kind"] not in ("constant", now["kind"]):
        yield f"is no longer a {then['kind']}"
        return
    yield from broken_calls(then.get("parameters"), now.get("parameters"))
    if then["kind"] != "class":
        return
    yield from (f"is no longer a {base}" for base in then["bases"] if base not in now["bases"])
    yield from (f"subclasses now need {x}" for x in now["abstract"] if x not in then["abstract"])
    # A longer tuple would break unpacking.
    if then.get("tuple_fields") != now.get("tuple_fields"):
        yield "has other fields"
    for name, parameters in then["members"].items():
        if name not in now["members"]:
            yield f"lost {name}"
        else:
            yield from (f"{name} {x}" for x in broken_calls(parameters, now["members"][name]))
    yield from broken_settings(then.get("settings", {}), now.get("settings", {}))


@pytest.fixture(params=sorted({"surface-0.1.0", *RELEASES}))
def release(request):
    return RELEASES[request.param]


def test_every_released_name_takes_the_same_calls(release):
    found = []
    for path, then in release["names"].items():
        module_name, _, name = path.rpartition(".")
        module = importlib.import_module(module_name)
        if name not in module.__all__:
            found.append(f"{path} has left __all__")
        else:
            found += [f"{path} {x}" for x in breaks(then, describe(getattr(module, name)))]
    assert found == []


def test_every_command_takes_its_released_flags(release, tmp_path):
    for command, lines in release["flags"].items():
        (tmp_path / "all.cfg").write_text("\n".join(lines))
        printed = dry_run(command, [f"--flagfile={tmp_path / 'all.cfg'}"])
        names = {line.partition("=")[0] for line in printed}
        assert {line.partition("=")[0] for line in lines} <= names, command


def test_every_released_recipe_is_still_shipped(release):
    for recipe, command in release["recipes"].items():
        assert dry_run(command, [f"--flagfile={recipe}"])


@pytest.mark.parametrize(
    ("name", "change", "report"),
    [
        ("training.train_agent", lambda x: x["parameters"].pop(), "lost the parameter actors"),
        ("training.train_agent", lambda x: x["parameters"].reverse(), "by position"),
        ("training.run_job", lambda x: x["parameters"].append("x keyword_only"), "requires x"),
        ("training.EnvSource", lambda x: x["members"].pop("why_host"), "lost why_host"),
        ("agents.Learner", lambda x: x["abstract"].append("learn"), "now need learn"),
        ("agents.PolicyStep", lambda x: x["tuple_fields"].append("x"), "other fields"),
        ("agents.DQNAgent", lambda x: x["bases"].remove("Agent"), "no longer a Agent"),
        ("settings.DQNSettings", lambda x: x["settings"]["atoms"].update(maximum=9), "tightened"),
        ("settings.DQNSettings", lambda x: x["settings"]["head"]["choices"].pop(), "choices"),
    ],
)
def test_a_break_is_noticed(name, change, report):
    then = RELEASES["surface-0.1.0"]["names"][f"rltk.{name}"]
    now = copy.deepcopy(then)
    assert list(breaks(then, now)) == []
    change(now)
    assert report in " ".join(breaks(then, now))


@pytest.mark.parametrize("release", RELEASES)
def test_every_newer_flag_declares_the_value_that_older_runs_had(release):
    def is_undeclared(setting):
        return setting["before"] is None and setting["default"] is not None

    undeclared = []
    for command, lines in RELEASES[release]["flags"].items():
        known = {line.partition("=")[0].removeprefix("--") for line in lines}
        groups = importlib.import_module(f"experiments.{command}").main.groups
        if "log_every" in known:
            fields = (field for group in groups for field in dataclasses.fields(group))
            newer = [field for field in fields if field.name not in {*known, "logdir"}]
            undeclared += [(command, x.name) for x in newer if is_undeclared(x.metadata)]
    assert undeclared == []


def test_settings_and_commands_still_behave_as_plain_objects():
    settings = SACSettings(gamma=0.5)
    assert SACSettings(**json.loads(json.dumps(vars(settings)))) == settings
    for same in (copy.deepcopy(settings), pickle.loads(pickle.dumps(settings))):
        assert same == settings and given_fields(same) == {"gamma"}
    assert pickle.loads(pickle.dumps(dqn.main)) is dqn.main
