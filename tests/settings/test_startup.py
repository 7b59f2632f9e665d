"""What is settled before TensorFlow makes a device: its options, and the cache of programs."""

import os
from pathlib import Path

import pytest

from rltk.settings import program_cache
from rltk.settings.program_cache import empty_program_cache, use_program_cache
from tests.fresh import run_script
from tests.support import assert_same_state, result_of

ENTRY = "xla_compile_cache__1__2__XLA_CPU_JIT.pb"
TRAIN = """
from experiments import ppo
flags = ["--steps=64", "--rollout_length=4", "--epochs=1", "--hidden=4", "--eval_episodes=1"]
for seed, folder in {runs}:
    status = ppo.main([*flags, f"--seed={{seed}}", f"--logdir={{folder}}"])
    assert status == (2 if folder == "refused" else 0)
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RLTK_CACHE", str(tmp_path / "my cache"))
    monkeypatch.setenv("TF_XLA_FLAGS", "--own=1")
    return tmp_path / "my cache/programs"


def chosen():
    return Path(os.environ["TF_XLA_FLAGS"].split('"')[1])


def test_the_cache_is_private_and_apart_for_options_and_processors(cache, monkeypatch):
    folders = set()
    for options, processor in [("", "a"), ("--b", "a"), ("", "b"), ("", "a")]:
        monkeypatch.setattr(program_cache, "describe_processor", processor.lower)
        use_program_cache(options)
        folders.add(chosen())
    assert len(folders) == 3 and {x.stat().st_mode & 0o777 for x in folders} == {0o700}
    assert os.environ["TF_XLA_FLAGS"].split()[0] == "--own=1"
    assert os.environ["TF_XLA_FLAGS"].count("directory") == 1


@pytest.mark.parametrize("case", ["off", "shared", "in a shared folder", "blocked"])
def test_no_cache_is_used_that_is_off_or_unsafe(cache, monkeypatch, case):
    use_program_cache("")
    if "shared" in case:
        (cache if case == "shared" else cache.parent).chmod(0o777)
    else:
        monkeypatch.setenv("RLTK_CACHE", "OFF" if case == "off" else __file__)
    use_program_cache("")
    assert os.environ["TF_XLA_FLAGS"] == "--own=1"


def test_only_the_oldest_programs_make_room(cache, monkeypatch):
    use_program_cache("")
    old, new, notes = chosen() / ENTRY, chosen() / ENTRY.replace("1", "3"), chosen() / "notes.pb"
    for age, path in enumerate((notes, old, new)):
        path.write_bytes(b"12345")
        os.utime(path, (age, age))
    monkeypatch.setattr(program_cache, "_MOST_BYTES", 9)
    use_program_cache("")
    assert set(chosen().iterdir()) == {new, notes}
    empty_program_cache()
    assert list(chosen().iterdir()) == [notes]


@pytest.mark.slow
def test_seeds_share_one_program_and_a_damaged_one_is_removed(tmp_path):
    options = {"RLTK_CACHE": str(tmp_path / "cache")}
    run_script(TRAIN.format(runs=[(1, "a"), (2, "b")]), tmp_path, **options)
    (entry,) = tmp_path.glob("cache/programs/*/*.pb")
    written = entry.stat().st_mtime_ns
    run_script(TRAIN.format(runs=[(2, "cached")]), tmp_path, **options)
    assert entry.stat().st_mtime_ns == written
    assert_same_state(tmp_path / "b", tmp_path / "cached")
    for name, damaged in {"cut": entry.read_bytes()[:1000], "empty": b""}.items():
        entry.write_bytes(damaged)
        _, said = run_script(TRAIN.format(runs=[(2, "refused"), (2, name)]), tmp_path, **options)
        assert "has been emptied. Run the command again" in said
        assert_same_state(tmp_path / "b", tmp_path / name)


@pytest.mark.parametrize("use", ["", "tf.constant(1) + 1", "tf.compat.v1.Session()"])
def test_a_script_is_warned_only_if_tensorflow_was_used_first(tmp_path, use):
    source = f"import tensorflow as tf\n{use}\nfrom tests.runs.toy import train\ntrain('run')"
    run_script(source, tmp_path, XLA_FLAGS="")
    warnings = result_of(tmp_path / "run")["warnings"]
    assert ["Import rltk.training before" in text for text in warnings] == [True] * bool(use)
