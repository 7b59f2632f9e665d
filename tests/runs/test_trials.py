import functools
import re
import socket

import pytest

from experiments import gmm, impala, sweep
from rltk.__main__ import run as run_shipped
from rltk.runs.trials import can_share_processes, plan_trials
from rltk.settings import SweepSettings
from rltk.settings.flagfile import read_flagfile
from tests.runs.ray_support import toy


def test_a_grid_crosses_flagfiles_choices_and_seeds(tmp_path):
    files = [tmp_path / name / "base.cfg" for name in "ab"]
    for path, fate in zip(files, ("refuse", "crash"), strict=True):
        path.parent.mkdir()
        path.write_text(f"--fate={fate}\n--rate=9")
    settings = SweepSettings(vary="rate=1|2 steps=5|6|7", flags="--threads=2")
    trials = plan_trials(toy, list(map(str, files)), settings)
    assert len({x.folder for x in trials}) == len({x.flags for x in trials}) == 36
    wanted = {"--fate=crash", "--rate=2.0", "--steps=7", "--seed=2", "--threads=2"}
    assert wanted <= set(trials[-1].flags.split())


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        (r"C:\data\new.npz", r"C:\data\new.npz"),
        (r"\\server\new.npz", r"\\server\new.npz"),
        (r'"C:\my data\new.npz"', r"C:\my data\new.npz"),
        (r"'C:\my data\new.npz'", r"C:\my data\new.npz"),
        ("C:\\data\\", "C:\\data\\"),
        ('"C:\\my data\\"', "C:\\my data\\"),
        (r"my\ data.npz", "my data.npz"),
        (r'"a \"b\" c"', 'a "b" c'),
    ],
)
def test_backslashes_are_kept(tmp_path, typed, value):
    for options in (
        {"flags": f"--data={typed} --columns={typed}"},
        {"vary": f"data={typed}|b columns={typed}"},
    ):
        trial = plan_trials(gmm.main, [], SweepSettings(seeds=(0,), **options))[0]
        (tmp_path / "trial.cfg").write_text(trial.flags)
        flags = {name: text for name, text, _ in read_flagfile(tmp_path / "trial.cfg")}
        assert flags["data"] == flags["columns"] == value


def test_a_random_search_repeats_extends_and_keeps_to_its_range():
    def rates(**options):
        settings = SweepSettings(vary="rate=log(1e-4,1) steps=int(1,2)", seeds=(0,), **options)
        return [float(re.search("rate=(.*)", x.flags)[1]) for x in plan_trials(toy, [], settings)]

    many = rates(samples=40)
    assert many[:5] == rates(samples=5) != rates(samples=5, search_seed=1)
    assert 1e-4 <= min(many) < 1e-3 and 0.1 < max(many) <= 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a command"),
        (["dqn", "--vary=gama=1|2"], "did you mean --gamma"),
        (["dqn", "--vary=gamma=0.5|2"], "must be at most 1"),
        (["dqn", "--vary=gamma=uniform(0,1)"], "needs --samples"),
        (["dqn", "--vary=gamma=log(0,1)", "--samples=2"], "above 0"),
        (["dqn", "--vary=gamma"], "name=values"),
        (["dqn", "--flags=--seed=1"], "sets each trial's --seed"),
        (["dqn", "--samples=1000000000"], "the limit is"),
        (["dqn", "missing.cfg"], "not found"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(tmp_path, capsys, words, message):
    assert sweep.main([*words, f"--logdir={tmp_path / 'sweep'}"]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "sweep").exists()


def test_a_cluster_that_does_not_answer_is_named_and_costs_no_result(tmp_path, capsys):
    flags = [f"--logdir={tmp_path}", "--steps=0", "--eval_episodes=1", "--hidden="]
    assert impala.main(flags) == 0
    before = {name: (tmp_path / name).read_text() for name in ("result.json", "flags.cfg")}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert impala.main([*flags, "--actors=1", f"--ray_address={address}"]) == 2
    assert f"cannot join the Ray cluster at {address}" in capsys.readouterr().err
    assert before == {name: (tmp_path / name).read_text() for name in before}
    assert not (tmp_path / "failure.txt").exists()


def test_trials_keep_to_their_cores_and_share_processes_only_without_user_code():
    main = functools.partial(run_shipped, "dqn")

    def plan(**options):
        return plan_trials(main, ["dqn_cartpole.cfg"], SweepSettings(seeds=(0,), **options))

    assert "--threads=2" in plan(cpus_per_trial=2)[0].flags.split()
    assert can_share_processes(main, plan(vary="double=true|false"))
    assert not can_share_processes(lambda argv: 0, plan())
    for vary in ("onednn=true|false", "env=CartPole-v1|my.envs:Maze-v0", "callback=a/b.py:c"):
        assert not can_share_processes(main, plan(vary=vary))
