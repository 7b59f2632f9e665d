"""The gmm command."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

from experiments import gmm
from rltk.data.builtin import make_clusters
from tests.support import assert_same_state, metrics_of, result_of, run_python, saved_state

POINTS = make_clusters(300).values


def fit(folder, *flags):
    assert gmm.main([f"--logdir={folder}", *flags]) == 0
    return result_of(folder)


def test_the_default_run_converges_to_scikit_learns_fit(tmp_path):
    result, points = fit(tmp_path), make_clusters().values
    peer = GaussianMixture(3, covariance_type="diag", tol=1e-8, random_state=0).fit(points)
    assert result["converged"] and result["steps"] == len(metrics_of(tmp_path)) < 100
    assert_allclose(result["log_likelihood"], peer.score(points), atol=1e-4)
    assert_allclose(result["bic"], peer.bic(points), rtol=1e-4)
    with np.load(tmp_path / "mixture.npz") as saved:
        ours, theirs = np.argsort(saved["weights"]), np.argsort(peer.weights_)
        assert_allclose(saved["means"][ours], peer.means_[theirs], atol=0.01)
        assert_allclose(saved["variances"][ours], peer.covariances_[theirs], atol=0.01)
    labels = np.loadtxt(tmp_path / "assignments.csv", int, delimiter=",", skiprows=1, usecols=0)
    assert np.mean(np.argsort(ours)[labels] == np.argsort(theirs)[peer.predict(points)]) > 0.99
    assert (tmp_path / "fit.png").stat().st_size > 10_000


def test_a_resumed_csv_fits_the_same_as_an_unbroken_npy(tmp_path, capsys):
    np.save(tmp_path / "a.npy", POINTS)
    rows = [f"{x};{y}\r\n\r\n".replace(".", ",") for x, y in POINTS]
    (tmp_path / "a.csv").write_text("x;y\n" + "".join(rows))
    fit(tmp_path / "npy", f"--data={tmp_path / 'a.npy'}", "--starts=1")
    flags = [f"--data={tmp_path / 'a.csv'}", "--starts=1"]
    assert not fit(tmp_path / "csv", *flags, "--steps=2")["converged"]
    assert "has not converged" in capsys.readouterr().err
    fit(tmp_path / "csv", *flags, "--steps=1000")
    assert_same_state(tmp_path / "npy", tmp_path / "csv")


def test_one_column_of_repeated_values_warns_of_the_floor(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("name,size\n" + "a,1\nb,5\n" * 5)
    fit(tmp_path / "run", f"--data={tmp_path / 'a.csv'}", "--columns=size", "--components=2")
    assert_allclose(np.sort(saved_state(tmp_path / "run")["gaussian_mixture/means"], 0), [[1], [5]])
    assert "variances of size are at --min_variance" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\n3,x\n", "line 2, column 2: expected a number"),
        ("1,2\n1,2\n3,4\n", "only 2 points are different"),
        ("1e200\n-1e200\n0\n5\n", "scale the data down"),
    ],
)
def test_unusable_data_give_one_message(tmp_path, capsys, text, message):
    (tmp_path / "a.csv").write_text(text)
    assert gmm.main([f"--data={tmp_path / 'a.csv'}", f"--logdir={tmp_path / 'run'}"]) == 2
    assert message in capsys.readouterr().err


def test_help_and_data_errors_come_before_tensorflow():
    script = """
import sys
from experiments import gmm, vq
assert gmm.main(["--help"]) == vq.main(["--help"]) == 0
assert gmm.main(["--data=absent.csv"]) == vq.main(["--data=absent"]) == 2
assert "tensorflow" not in sys.modules
"""
    out, _ = run_python("-c", script)
    assert "--steps=1000\n" in out and "--steps=2000\n" in out
