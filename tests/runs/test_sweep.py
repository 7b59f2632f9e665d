"""A sweep's folder, with the trials run in this process and not on Ray."""

import shutil
from pathlib import Path

import pytest

from experiments import gmm
from rltk.clustering import GMMSettings
from rltk.errors import UserError
from rltk.files import partial_path
from rltk.ownership import RECORD
from rltk.runs import sweep, trial_folder
from rltk.runs.trials import plan_trials
from rltk.settings import RunSettings, SweepSettings, run_command, setting
from rltk.settings.resuming import read_stored_flags
from tests.runs.ray_support import toy
from tests.stored.runs import STORED
from tests.support import contents, result_of

# What made tests/stored/sweep-1, with the command gmm.
FLAGS = "--data='my points.csv' --steps=4 --starts=1 --tolerance=0"
RELEASED = {"logdir": "sweep", "seeds": (0, 1), "vary": "components=2", "flags": FLAGS}
GROUP = Path("sweep/components=2")


class LaterSettings(GMMSettings, min_variance=0.5):
    """Those of a later rltk, with another default and a new flag."""

    damping: float = setting(0.9, "A new flag.", before=0.0)


def later_gmm(argv):
    groups = [RunSettings, LaterSettings]
    return run_command(print, groups, ["--flagfile=a.cfg", *argv], recipes=Path("recipes"))


@pytest.fixture(autouse=True)
def ran(tmp_path, monkeypatch):
    """The folders of the trials that were run."""
    folders = []

    def run_here(main, trials, folder, settings):
        for trial in trials:
            folders.append(trial.folder.as_posix())
            trial_folder.run_in(folder / trial.folder, main, trial)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sweep, "_tune", run_here)
    return folders


@pytest.fixture
def released(tmp_path):
    shutil.copytree(STORED / "sweep-1", tmp_path, dirs_exist_ok=True)
    Path("recipes").mkdir()
    Path("recipes/a.cfg").write_text("--prior_scale=3")


def test_a_released_sweep_gains_a_seed_and_then_steps(released, ran):
    before = contents(GROUP)
    sweep.run_sweep(gmm.main, [], SweepSettings(**RELEASED | {"seeds": (0, 1, 2)}))
    assert ran == ["components=2/seed-2"] and before.items() <= contents(GROUP).items()
    assert Path("sweep/sweep_runs.csv").read_text().count("finished") == 3
    sweep.run_sweep(gmm.main, [], SweepSettings(**RELEASED | {"flags": f"{FLAGS} --steps=5"}))
    assert len(ran) == 3 and result_of(GROUP / "seed-0")["steps"] == 5
    assert "Resuming" in (GROUP / "seed-0/output.txt").read_text()
    assert not list(GROUP.glob("*/*trial.kept*"))


def test_later_defaults_recipes_and_flags_leave_its_trials_finished(released):
    def plan(**changes):
        trials = plan_trials(later_gmm, [], SweepSettings(**RELEASED | changes))
        return trials, [trial_folder.is_finished(later_gmm, "sweep" / x.folder, x) for x in trials]

    trials, finished = plan(seeds=(2, 0, 1))
    assert finished == [False, True, True]
    # The new seed is a repeat of the others.
    assert {"--min_variance=1e-06", "--prior_scale=0.0", "--damping=0.0"} <= set(
        trials[0].flags.split()
    )
    assert plan(flags=f"{FLAGS} --damping=0.9")[1] == [False, False]


def test_a_new_group_that_takes_later_defaults_draws_a_warning(released, capsys):
    plan_trials(later_gmm, [], SweepSettings(**RELEASED | {"vary": "components=2|3"}))
    assert "also differ in --checkpoint_every, --damping," in capsys.readouterr().err


def test_a_finished_trial_needs_no_checkpoint_to_keep_its_values(released, ran):
    for folder in GROUP.glob("*/checkpoints"):
        shutil.rmtree(folder)

    def main(argv):
        return run_command(print, [RunSettings, LaterSettings], argv)

    sweep.run_sweep(main, [], SweepSettings(**RELEASED))
    assert not ran and read_stored_flags(GROUP / "seed-0")["min_variance"] == "1e-06"


@pytest.mark.parametrize(
    "name",
    [
        *("sweep.png", "sweep_scores.csv"),
        *(f"default/seed-0/{x}" for x in ("trial.cfg", ".trial.cfg", "output.txt", "failure.txt")),
    ],
)
def test_a_users_file_is_never_changed(name):
    (path := Path("sweep", name)).parent.mkdir(parents=True)
    path.write_text("--mine=1\n")
    with pytest.raises(UserError, match=f"{path.name}, which rltk did not write"):
        sweep.run_sweep(toy, [], SweepSettings(logdir="sweep", seeds=(0,)))
    assert path.read_text() == "--mine=1\n"


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_failed_trial_can_be_run_again(is_recorded):
    with pytest.raises(UserError, match="no trial finished"):
        sweep.run_sweep(toy, [], SweepSettings(logdir="sweep", seeds=(0,), flags="--fate=refuse"))
    if not is_recorded:
        Path("sweep/default/seed-0", RECORD).unlink()
    sweep.run_sweep(toy, [], SweepSettings(logdir="sweep", seeds=(0,)))
    assert ",finished," in Path("sweep/sweep_runs.csv").read_text()


def test_files_from_another_node_replace_only_those_of_rltk(tmp_path):
    def send(name):
        partial = partial_path(tmp_path)
        for piece, is_last in ((b"a", False), (b"b", True)):
            trial_folder.receive(tmp_path, tmp_path / name, partial, piece, is_last)

    for name in ("failure.txt", "policy/a.pb", "policy/a.pb"):
        send(name)
    assert not trial_folder.must_run_in_place(tmp_path)
    Path("metrics.csv").write_bytes(b"mine")
    assert trial_folder.must_run_in_place(tmp_path)
    with pytest.raises(UserError, match="did not write"):
        send("metrics.csv")
    send("result.json")
    found = {path.name: data for path, data in contents(tmp_path).items()}
    assert found == {"a.pb": b"ab", "metrics.csv": b"mine", "result.json": b"ab"}


@pytest.mark.parametrize(
    ("options", "cpus"), [({}, 4), ({"cpus_per_trial": 8}, 8), ({"jobs": 6}, 6)]
)
def test_a_private_instance_has_the_cores_that_the_process_may_use(monkeypatch, options, cpus):
    def connected(address, cpus):
        raise UserError(f"asked for {cpus} CPUs")

    monkeypatch.undo()
    monkeypatch.setattr(sweep, "usable_cores", lambda: 4)
    monkeypatch.setattr(sweep, "connected", connected)
    with pytest.raises(UserError, match=f"asked for {cpus} CPUs"):
        sweep._tune(toy, [], Path(), SweepSettings(**options))
