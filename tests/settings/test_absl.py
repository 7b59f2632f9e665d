"""Settings as absl flags, and commands as absl programs."""

import os
import pty
import subprocess
import sys

import pytest
from absl import flags
from absl.testing import flagsaver
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments import dqn, ppo
from rltk.errors import UserError
from rltk.settings import (
    Command,
    DQNSettings,
    EnvSettings,
    RunSettings,
    Settings,
    define_flags,
    format_flags,
    from_flags,
    parse_flags,
    setting,
)
from tests.fresh import run_script
from tests.support import ROOT, result_of, run_python

GROUPS = [RunSettings, EnvSettings, DQNSettings]


def parsed(*words, groups=GROUPS, prefix=""):
    flag_values = flags.FlagValues()
    define_flags(*groups, flag_values=flag_values, prefix=prefix)
    flag_values(["program", *words])
    return flag_values


def test_absl_parses_every_kind_of_field():
    values = parsed("--nodouble", "--steps", "1e3", "--epsilon=0:1,9:0", '--env_kwargs={"a": 1}')
    assert (values.double, values.steps, values.env_kwargs) == (False, 1000, {"a": 1})
    assert from_flags(DQNSettings, values) == DQNSettings(double=False, epsilon=[(0, 1), (9, 0)])
    with pytest.raises(flags.IllegalFlagValueError, match="--gamma=2: must be at most 1"):
        parsed("--gamma=2")


def test_a_clash_defines_nothing_and_a_prefix_resolves_it():
    values = flags.FlagValues()
    flags.DEFINE_float("gamma", 0.1, "The user's own.", flag_values=values)
    with pytest.raises(flags.DuplicateFlagError, match=r"--gamma .* prefix"):
        define_flags(DQNSettings, flag_values=values)
    with pytest.raises(flags.DuplicateFlagError, match="--seed"):
        define_flags(RunSettings, RunSettings, flag_values=values)
    assert list(values) == ["gamma"]
    define_flags(DQNSettings, flag_values=values, prefix="dqn_")
    values(["program", "--gamma=0.2", "--dqn_gamma=0.3", "--nodqn_double"])
    assert values.gamma == 0.2
    assert from_flags(DQNSettings, values, "dqn_") == DQNSettings(gamma=0.3, double=False)
    with pytest.raises(UserError, match="is not defined; call define_flags"):
        from_flags(DQNSettings, values)


def test_flags_must_be_parsed_first_and_overrides_are_checked():
    values = flags.FlagValues()
    define_flags(DQNSettings, flag_values=values)
    with pytest.raises(flags.UnparsedFlagAccessError):
        from_flags(DQNSettings, values)
    values.mark_as_parsed()
    values.gamma = 2
    with pytest.raises(UserError, match="at most 1"):
        from_flags(DQNSettings, values)


TEXT = st.text(["a", " ", *"#\"'\\=-/{}:\xe9\t\x85\u201c"], max_size=8)
TEXT |= TEXT.map('json:"{}"'.format)


@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(TEXT, st.dictionaries(TEXT, TEXT | st.booleans(), max_size=2), st.booleans())
def test_absl_and_rltk_read_each_others_flagfiles(tmp_path_factory, env, kwargs, double):
    groups = [RunSettings(), EnvSettings(env=env, env_kwargs=kwargs), DQNSettings(double=double)]
    path = tmp_path_factory.getbasetemp() / "both.cfg"
    path.write_text(format_flags(*groups))
    values = parsed(f"--flagfile={path}")
    assert [from_flags(group, values) for group in GROUPS] == groups
    path.write_text(values.flags_into_string())
    assert parse_flags([f"--flagfile={path}"], GROUPS) == groups


def test_flags_of_absls_own_types_read_a_runs_flagfile(tmp_path):
    values = flags.FlagValues()
    flags.DEFINE_string("env_kwargs", "", "As text.", flag_values=values)
    flags.DEFINE_bool("life_ends_episode", False, "As a boolean.", flag_values=values)
    (tmp_path / "flags.cfg").write_text(format_flags(EnvSettings(env_kwargs={"a": "b c"})))
    values(["program", f"--flagfile={tmp_path / 'flags.cfg'}"], known_only=True)
    assert (values.env_kwargs, values.life_ends_episode) == ("{'a': 'b c'}", True)


PROGRAM = """
from absl import app, flags
from absl.testing import flagsaver
import rltk
from rltk.settings import *

flags.DEFINE_integer("repeats", 1, "The user's own.")
define_flags(RunSettings, AgentSettings, DQNSettings)

def main(_):
    open("all.cfg", "w").write(flags.FLAGS.flags_into_string())
    with flagsaver.flagsaver(gamma=0.5):
        agent = rltk.agents.DQNAgent(from_flags(DQNSettings))
    rltk.training.train_agent(agent, from_flags(RunSettings), None, from_flags(AgentSettings))
    print("own", flags.FLAGS.repeats, flags.FLAGS.gamma)

app.run(main, ["program", "--flagfile=both.cfg"])
"""


def test_a_users_program_mixes_its_flags_with_dqns_and_trains(tmp_path):
    words = "repeats=3 gamma=0.9 steps=40 warmup=8 batch_size=8 driver=host eval_episodes=1"
    (tmp_path / "both.cfg").write_text("".join(f"--{x}\n" for x in [*words.split(), "logdir=run"]))
    assert "own 3 0.9" in run_script(PROGRAM, tmp_path)[0]
    assert "--gamma=0.5\n" in (tmp_path / "run/flags.cfg").read_text()
    assert result_of(tmp_path / "run")["updates"] == 9

    # The dump holds absl's and TensorFlow's flags too. A command has imported neither.
    command = ["-m", "experiments.dqn", "--flagfile=all.cfg", "--undefok=repeats", "--dry_run"]
    assert "--gamma=0.9\n" in run_python(*command, cwd=tmp_path)[0]


def test_undefok_names_the_flags_to_ignore(capsys):
    assert dqn.main(["--mine=1", "--noyours", "--undefok", "mine,yours", "--dry_run"]) == 0
    assert dqn.main(["--mine=1", "--other=2", "--undefok=mine"]) == 2
    assert "unknown flag --other" in capsys.readouterr().err


def test_help_is_short_or_full(capsys):
    for flag, has_absl in (("--helpshort", False), ("-h", False), ("--helpfull", True)):
        assert ppo.main(["--nonsense", flag]) == 0
        text = capsys.readouterr().out
        assert "--num_envs=8" in text
        assert ("--stderrthreshold" in text) == has_absl


def test_only_check_args_runs_nothing_and_leaves_absl_as_it_was():
    runs = []
    command, before = Command(runs.append, [RunSettings]), flags.FLAGS.flags_into_string()
    assert command(["--only_check_args", "--verbosity=1"]) == 0
    assert command(["--only_check_args", "--seed=-1"]) == 2
    assert runs == []
    assert flags.FLAGS.flags_into_string() == before
    assert command([]) == 0
    assert runs == [RunSettings()]


@pytest.mark.parametrize("flag", ["--log_dir=x", "--log-dir=x"])
def test_a_mistyped_logdir_is_not_swallowed(flag, capsys):
    assert dqn.main([flag, "--dry_run"]) == 2
    assert "did you mean --logdir=x" in capsys.readouterr().err
    assert dqn.main([flag, "--logdir=y", "--dry_run"]) == 0


def test_a_field_may_share_a_name_with_absl():
    class Odd(Settings):
        verbosity: str = setting("low", "Not absl's.")
        v: int = setting(0, "Not absl's short name.")
        is_parsed: bool = setting(False, "Not absl's method.")

    words = ["--verbosity=high", "--v=3", "--is_parsed"]
    expected = Odd(verbosity="high", v=3, is_parsed=True)
    assert parse_flags(words, [Odd]) == [expected]
    assert from_flags(Odd, parsed(*words, groups=[Odd])) == expected


@flagsaver.flagsaver
def test_a_flag_that_absl_took_for_the_program_draws_a_warning(capsys):
    flags.DEFINE_float("gamma", 0.1, "The user's own.")
    flags.FLAGS["gamma"].parse("0.5")
    parse_flags(["--gamma=0.5"], [DQNSettings])
    assert capsys.readouterr().err == ""
    parse_flags([], [DQNSettings])
    assert "own --gamma does not reach rltk" in capsys.readouterr().err


COMMAND = """
import sys
from absl import flags, logging
from rltk.errors import UserError
from rltk.settings import Command, RunSettings

flags.DEFINE_bool("fail", False, "The program's own.")

def step(secret):
    raise KeyError

def run(settings):
    logging.info("some")
    logging.debug("detail")
    try:
        flags.FLAGS.fail and step(41)
    except KeyError as error:
        raise UserError("the environment failed") from error

status = Command(run, [RunSettings])()
assert "tensorflow" not in sys.modules
sys.exit(status)
"""


@pytest.mark.parametrize(
    ("words", "shown"), [([], [1, 0]), (["--verbosity=1"], [1, 1]), (["-v", "-1"], [0, 0])]
)
def test_verbosity_sets_absls_logging(words, shown):
    err = run_python("-c", COMMAND, *words)[1]
    assert [err.count("] some"), err.count("] detail")] == shown


def test_a_post_mortem_opens_where_the_error_arose():
    reader, terminal = pty.openpty()
    command = [sys.executable, "-c", COMMAND, "--fail", "--pdb_post_mortem"]
    done = subprocess.run(
        command, input=b"p secret + 1\nq\n", stdout=terminal, stderr=subprocess.PIPE, cwd=ROOT
    )
    assert b"(Pdb) 42" in os.read(reader, 2**16)
    assert done.returncode == 2
    assert done.stderr.endswith(b"error: the environment failed\n")
    os.close(reader), os.close(terminal)
