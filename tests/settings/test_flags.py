import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rltk.errors import UserError
from rltk.settings import (
    DQNSettings,
    EnvSettings,
    NetworkSettings,
    RunSettings,
    format_flags,
    parse_flags,
    run_command,
)

GROUPS = [RunSettings, EnvSettings, DQNSettings]


def from_file(tmp_path, data):
    path = tmp_path / "run.cfg"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return parse_flags([f"--flagfile={path}"], GROUPS)


EXPECTED = [RunSettings(steps=100), EnvSettings(env="A"), DQNSettings(gamma=0.5, double=False)]
CLEAN = "--steps=100\n--env=A\n--gamma=0.5\n--double=false\n"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \\\n"),
        ("# caf\xe9\n" + CLEAN).encode("cp1252"),
        'steps=1e2\n--env="A" # note\n  --gamma 0.5\n--nodouble # plain\n',
        "// note\n--STEPS = 1_00\n--env=A # note\ngamma: .5\n--Double=False",
        "\u2013steps=100\n--env=\u201cA\u201d\n--gamma='0.5'\n--no-double",
    ],
)
def test_flagfiles_read_as_their_writer_meant(tmp_path, data):
    assert from_file(tmp_path, data) == EXPECTED


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--gamma=nan", "finite"),
        ("--gamma=0,5", "expected a number"),
        ("--gamma=2", "at most 1"),
        ("--steps=1.5", "whole number"),
        ("--steps=1e999999", "too large"),
        ("--gama=1", "did you mean --gamma"),
        ("--steps", "needs a value"),
        ("--env=A --seed=1", "one flag a line"),
        ('--env="A', "unbalanced"),
        ("--epsilon=10:1,5:0", "must rise"),
        ("--epsilon=0:1,5:2", "at most 1"),
        ("--env_kwargs=[1]", "JSON object"),
        ("--flagfile=absent.cfg", "not found"),
        ("--flagfile=run.cfg", "includes itself"),
        ("[section]", "expected --name=value"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    with pytest.raises(UserError, match=rf"run\.cfg, line 2: .*{cause}"):
        from_file(tmp_path, f"--seed=1\n{line}\n")


def test_includes_are_found_beside_the_file_and_later_flags_win(tmp_path):
    (tmp_path / "base.cfg").write_text("--seed=1\n--steps=2\n--log_every=3")
    (tmp_path / "run.cfg").write_text("--flagfile=base.cfg\n--steps=4")
    [run] = parse_flags(["--flagfile", str(tmp_path / "run.cfg"), "--seed", "5"], [RunSettings])
    assert (run.seed, run.steps, run.log_every) == (5, 4, 3)


@pytest.mark.parametrize("words", [["--double", "False"], ["--seed=1", "False"]])
def test_a_stray_word_is_named(words):
    with pytest.raises(UserError, match="stray word 'False'"):
        parse_flags(words, GROUPS)


def test_an_oversized_or_binary_flagfile_is_refused(tmp_path):
    with pytest.raises(UserError, match="larger than the limit"):
        from_file(tmp_path, b"#" * (2**20 + 1))
    with pytest.raises(UserError, match="not a text file"):
        from_file(tmp_path, b"\x00\x01")


def test_python_callers_get_the_same_checks():
    with pytest.raises(UserError, match="at least 1"):
        DQNSettings(batch_size=0)
    assert DQNSettings(epsilon=[(0, 1), (10, 0)]).epsilon == ((0, 1.0), (10, 0.0))


TEXT = st.text("ab #\"'\\=-/{}:\xe9", max_size=8)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(TEXT, st.dictionaries(TEXT, TEXT | st.integers() | st.booleans()), st.floats(0, 1))
def test_written_flags_read_back(tmp_path_factory, env, kwargs, gamma):
    groups = [RunSettings(), EnvSettings(env=env, env_kwargs=kwargs), DQNSettings(gamma=gamma)]
    assert from_file(tmp_path_factory.getbasetemp(), format_flags(*groups)) == groups


PADDING = st.text(" \t", max_size=2)
SPELLING = st.tuples(
    PADDING,
    st.sampled_from(["--", "-", "", "\u2014"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.sampled_from(["=", " = ", " ", ": "]),
    st.sampled_from(["{}", '"{}"', "'{}'", "\u201c{}\u201d"]),
    st.sampled_from(["", " ", " # a 'note'", " \\", "\n", "\n# --seed=9"]),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    st.lists(SPELLING, min_size=4, max_size=4),
    st.permutations(CLEAN.split()),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
)
def test_any_mix_of_habits_gives_the_same_flags(tmp_path_factory, habits, flags, newline, encoding):
    text = ""
    for (indent, dashes, case, sign, quotes, ending), flag in zip(habits, flags, strict=True):
        name, value = flag[2:].split("=")
        text += f"{indent}{dashes}{case(name)}{sign}{quotes.format(value)}{ending}\n"
    data = text.replace("\n", newline).encode(encoding)
    assert from_file(tmp_path_factory.getbasetemp(), data) == EXPECTED


VALUE = st.text("0123456789.,:e-+_{}[]\"'# \\~\0\u0663\u00b2", max_size=12)
NAME = st.sampled_from(["steps", "gamma", "epsilon", "env_kwargs", "double", "head", "flagfile"])


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.binary(max_size=30) | st.builds("--{}={}".format, NAME, VALUE))
def test_any_file_is_read_or_plainly_refused(tmp_path_factory, data):
    folder = tmp_path_factory.getbasetemp()
    try:
        groups = from_file(folder, data)
    except UserError as error:
        assert "\n" not in str(error)
    else:
        assert from_file(folder, format_flags(*groups)) == groups


def test_a_flag_that_another_switches_off_is_named(capsys):
    for words, count in ((["--atoms=9"], 1), (["--atoms=9", "--head=quantile"], 0), ([], 0)):
        assert run_command(lambda _: None, [DQNSettings], words) == 0
        assert capsys.readouterr().err.count("--atoms does nothing without --head=c51") == count


def test_text_that_a_flagfile_could_not_hold_is_refused():
    with pytest.raises(UserError, match="--env must be one line"):
        EnvSettings(env="a\nb")


@pytest.mark.parametrize(
    ("word", "note"),
    [
        ("--steps=100.000", "is read as 100;"),
        ("--hidden=1,024", "is read as 1 and 24;"),
        ("--hidden=1,280", "is read as 1 and 280;"),
        ("--hidden=16,064", "is read as 16 and 64;"),
        ("--hidden=2.000,64", "is read as 2 and 64;"),
        ("--epsilon=0:1,10.000:0.05", "is read as 0:1.0,10:0.05;"),
        *((x, "") for x in ("--steps=1.000e5", "--hidden=64,128", "--epsilon=1.000", "--seed=1.0")),
    ],
)
def test_a_likely_thousands_separator_is_named(word, note, capsys):
    parse_flags([word], [*GROUPS, NetworkSettings])
    printed = capsys.readouterr().err
    assert f"{word} {note}" in printed if note else printed == ""


@pytest.mark.parametrize("word", ["-", "---", "--=1"])
def test_a_word_of_dashes_does_not_end_the_flags(word):
    with pytest.raises(UserError, match="stray word"):
        parse_flags(["--seed=1", word, "--steps=7"], [RunSettings])
