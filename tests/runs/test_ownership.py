"""rltk replaces and deletes only the files that it wrote."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from experiments import dqn, plot
from rltk.data import read_transitions, write_transitions
from rltk.files import require_replaceable, write_text
from rltk.ownership import RECORD, Ledger, NotOurs, file_digest, owning
from rltk.reports import save_histograms
from rltk.runs.saved_model import export_model, remove_model
from tests.runs.toy import UsersToy, everything_in, train
from tests.stored.runs import STORED
from tests.support import metrics_of, result_of


@pytest.fixture(autouse=True)
def quick_curve(monkeypatch):
    def draw(rows, path, *_):
        write_text(path, f"Matplotlib {rows}")

    monkeypatch.setattr("rltk.runs.loop.draw_curve", draw)


def add(folder, *names):
    """Writes files of the user's own, and returns their contents."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"# my {name}\n")
    return {folder / name: (folder / name).read_bytes() for name in names}


def are_intact(files):
    return all(path.read_bytes() == content for path, content in files.items())


def forget(folder):
    """Makes a folder look as version 0.1 left it."""
    (folder / RECORD).unlink()


@pytest.mark.parametrize(
    "name",
    [
        "flags.cfg",
        "metrics.csv",
        "result.json",
        "curve.png",
        "failure.txt",
        "sample.txt",
        "policy/model.py",
        ".lock",
        "checkpoints",
        "checkpoints/step-000000000010.npz",
    ],
)
def test_a_new_run_among_the_users_files_is_refused(tmp_path, capsys, name):
    files = add(tmp_path, name)
    assert train(tmp_path) == 2
    assert Path(name).parts[0] in capsys.readouterr().err and everything_in(tmp_path) == files


def test_the_users_own_flagfile_does_not_make_a_folder_a_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert dqn.main(["--dry_run", "--steps=8", "--hidden=2", "--driver=host"]) == 0
    Path("flags.cfg").write_text(capsys.readouterr().out)
    add(tmp_path, "metrics.csv", "policy/model.py")
    before = everything_in(tmp_path)
    assert dqn.main(["--flagfile=flags.cfg", "--logdir=."]) == 2
    assert everything_in(tmp_path) == before


@pytest.mark.parametrize("is_recorded", [True, False])
def test_added_files_are_kept_by_a_run_that_was_moved(tmp_path, is_recorded):
    assert train(tmp_path / "first") == 0
    folder = shutil.copytree(tmp_path / "first", tmp_path / "second", copy_function=shutil.copy)
    if not is_recorded:
        forget(folder)
    names = ["metrics.csv.partial", "policy.partial/a", "policy/model.tflite", "failure.txt"]
    names += [f"checkpoints/{x}" for x in ("a.partial", "step-5.npz", "step-000000000001.npz")]
    files = add(folder, *names, "checkpoints/step-000000000030.npz.partial")
    assert train(folder, "--steps=50") == 0
    assert are_intact(files) and (folder / "sample.txt").read_text() == "1275\n"
    assert not list(folder.glob("checkpoints/step-0000000000[123]0.npz"))
    assert [path.name for path in folder.glob("*.kept*")] == ["sample.kept.txt"] * (not is_recorded)


@pytest.mark.parametrize("name", ["sample.txt", "policy/saved_model.pb"])
def test_a_product_that_the_user_replaced_is_refused_before_training(tmp_path, capsys, name):
    assert train(tmp_path) == 0
    add(tmp_path, name)
    before = everything_in(tmp_path)
    assert train(tmp_path, "--steps=30") == 2
    assert name in capsys.readouterr().err and everything_in(tmp_path) == before


def test_an_unrecorded_run_that_never_finished_does_not_own_a_product(tmp_path):
    def stop(_, step):
        if step > 10:
            raise KeyboardInterrupt

    assert train(tmp_path, on_step=stop) == 130
    forget(tmp_path)
    files = add(tmp_path, "sample.txt")
    assert train(tmp_path) == 2 and are_intact(files)
    (tmp_path / "sample.txt").unlink()
    assert train(tmp_path) == 0


def test_an_unrecorded_run_without_a_checkpoint_starts_again(tmp_path):
    assert train(tmp_path, on_step=lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)) == 130
    forget(tmp_path)
    assert train(tmp_path) == 0 and not list(tmp_path.glob("*.kept*"))


def test_a_clash_at_the_end_loses_neither_the_file_nor_the_training(tmp_path, capsys):
    files = {}
    assert train(tmp_path, on_step=lambda *_: files.update(add(tmp_path, "sample.txt"))) == 2
    assert "saved at step 20" in capsys.readouterr().err and are_intact(files)
    (tmp_path / "sample.txt").unlink()
    assert train(tmp_path, on_step=pytest.fail) == 0 and result_of(tmp_path)["total"] == 210


@pytest.mark.parametrize("is_recorded", [True, False])
def test_edited_flags_and_metrics_resume_and_the_edits_are_kept(tmp_path, is_recorded):
    assert train(tmp_path) == 0
    if not is_recorded:
        forget(tmp_path)
    flags, metrics = tmp_path / "flags.cfg", tmp_path / "metrics.csv"
    flags.write_text(flags.read_text().replace("--steps=20", "# Longer.\n--steps=30"))
    metrics.write_text(metrics.read_text() + "a note of mine\n", "utf-8-sig")
    edits = flags.read_bytes(), metrics.read_bytes()
    assert train(tmp_path, f"--flagfile={flags}") == 0 and len(metrics_of(tmp_path)) == 6
    assert tuple(path.read_bytes() for path in sorted(tmp_path.glob("*.kept.c*"))) == edits


def test_metrics_saved_by_a_spreadsheet_during_the_run_are_kept(tmp_path):
    assert train(tmp_path, on_step=lambda _, step: step == 15 and add(tmp_path, "metrics.csv")) == 0
    assert (tmp_path / "metrics.kept.csv").read_text() == "# my metrics.csv\n"
    assert len(metrics_of(tmp_path)) == 4


def test_a_users_job_may_write_its_products_itself(tmp_path):
    assert train(tmp_path, job=UsersToy) == train(tmp_path, "--steps=30", job=UsersToy) == 0
    assert np.load(tmp_path / "sums.npy")[0] == 465


def test_a_kill_at_any_change_of_the_folder_leaves_it_resumable(tmp_path, monkeypatch):
    """A copy taken just before each rename, deletion or record is what a kill there leaves."""
    folder, copies = tmp_path / "run", []

    def copying(function):
        def call(*arguments, **options):
            copies.append(shutil.copytree(folder, tmp_path / str(len(copies))))
            return function(*arguments, **options)

        return call

    assert train(folder, "--steps=0") == 0
    forget(folder)
    with monkeypatch.context() as patch:
        for owner, name in ((os, "replace"), (os, "unlink"), (Ledger, "record")):
            patch.setattr(owner, name, copying(getattr(owner, name)))
        assert train(folder, "--steps=20", "--log_every=10") == 0
    assert len(copies) > 25
    for copy in copies:
        assert train(copy, "--steps=20", "--log_every=10") == 0
        assert result_of(copy)["total"] == 210 and result_of(copy)["warnings"] == []
        assert metrics_of(copy) == metrics_of(folder) and not list(copy.rglob("*.partial"))
        assert {path.name.partition(".")[0] for path in copy.glob("*.kept*")} == {"sample"}


def export(path, value):
    def build():
        return {"serving_default": ({}, {"w": tf.get_variable("w", []) + 0})}

    export_model(build, {"w": value}, path)


def test_exporting_again_and_removing_a_model_keep_what_the_user_added(tmp_path):
    policy = tmp_path / "policy"
    with owning(tmp_path):
        export(policy, 1.0)
        files = add(policy, "model.tflite", "variables/notes.txt", "flags.cfg")
        export(policy, 2.0)
        assert tf.train.load_variable(str(policy / "variables/variables"), "w") == 2
        remove_model(policy)
        assert everything_in(policy) == files
        files |= add(policy, "saved_model.pb")
        with pytest.raises(NotOurs):
            export(policy, 3.0)
    assert everything_in(policy) == files


def test_a_path_that_a_program_names_is_replaced_and_another_file_there_is_copied(tmp_path):
    path, rows = tmp_path / "steps.npz", read_transitions(STORED / "transitions-1.npz")
    shutil.copy(STORED / "transitions-1.npz", path)
    write_transitions(path, rows)
    assert os.listdir(tmp_path) == ["steps.npz"]
    files = add(tmp_path, "steps.npz", "values.png")
    with pytest.raises(NotOurs, match=r"values\.png"):
        require_replaceable([tmp_path / "values.png"], "choose another name")
    for count in (2, 3):
        write_transitions(path, rows)
        save_histograms([np.arange(count)], ["values"], "", 2, tmp_path)
    require_replaceable([tmp_path / "values.png"], "choose another name")
    assert [x.read_bytes() for x in sorted(tmp_path.glob("*.kept*"))] == list(files.values())


def test_a_large_archive_is_known_by_its_checksums(tmp_path):
    values, digests = np.zeros(2**22, np.uint8), set()
    for values[2**21] in (0, 1):
        np.savez(tmp_path / "large.npz", values)
        digests.add(file_digest(tmp_path / "large.npz"))
    assert len(digests) == 2


@pytest.mark.parametrize("name", ["results.png", "results.csv", "results_runs.csv"])
def test_plot_refuses_to_replace_the_users_file(tmp_path, capsys, name):
    files = add(tmp_path, name)
    words = [str(STORED / "format-1/dqn"), "--metric=loss", f"--output={tmp_path}/results.png"]
    assert plot.main(words) == 2
    assert name in capsys.readouterr().err and everything_in(tmp_path) == files


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_plot_replaces_its_own_output_unless_that_was_edited(tmp_path, suffix):
    figure = tmp_path / f"results.{suffix}"
    words = [str(STORED / "format-1/dqn"), f"--output={figure}", "--width=2", "--height=2"]
    assert plot.main([*words, "--metric=loss"]) == 0
    forget(tmp_path)
    assert plot.main([*words, "--metric=max_q"]) == plot.main([*words, "--metric=epsilon"]) == 0
    assert "epsilon" in (tmp_path / "results.csv").read_text() and len(os.listdir(tmp_path)) == 5
    with (tmp_path / "results.csv").open("a") as file:
        file.write("a note of mine\n")
    before = everything_in(tmp_path)
    assert plot.main([*words, "--metric=loss"]) == 2 and everything_in(tmp_path) == before
